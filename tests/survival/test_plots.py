import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import epikinetics_py as ek


@pytest.mark.parametrize("type", ["marginals", "joint"])
def test_grid_plots_draw_after_every_kind_of_censoring(trial, kind, type):
    grids = {"rate_grid": np.linspace(0, 0.5, 12), "effect_grid": np.geomspace(0.1, 2, 300)}
    posterior = ek.enumerate_survival(trial(kind), **grids)
    plot = posterior.plot(type=type)
    plot.draw()
    assert f"{posterior.probability_of_benefit:.3f}" in plot.labels.subtitle
    # A cell of the map holds three effects, and shows their mean.
    assert plot.data["probability"].sum() == pytest.approx(2 if type == "marginals" else 1 / 3)


def test_labels_stay_text(study):
    table = study.assign(arm=np.repeat(["$a_b$", r"$\bad{$"], 6))
    prepared = ek.prepare_survival_data(table, formula="~ arm")
    posterior = ek.enumerate_survival(prepared, rate_grid=[0.1, 0.2], effect_grid=0.5)
    for plot in (prepared.plot(), posterior.plot(), posterior.plot(type="joint")):
        figure = plot.draw()
        figure.canvas.draw()
        assert any(r"\$a_b\$" in text.get_text() for text in figure.findobj(Text))


def test_a_large_study_has_a_small_plot_that_follows_the_truth(trial):
    plot = trial("right", people=100_000).plot()
    rate = np.where(plot.data["curve"] == "arm=control", 0.2, 0.1)
    assert len(plot.data) < 5000
    assert np.abs(plot.data["value"] - np.exp(-rate * plot.data["time"])).max() < 0.02


def test_an_early_entrant_with_an_event_does_not_empty_turnbulls_steps():
    joined = np.arange(41) / 10
    table = pd.DataFrame({"joined": joined, "time": [None, *[9] * 40], "upper": [5, *[None] * 40]})
    plot = ek.prepare_survival_data(table, time_upper="upper", entry="joined").plot()
    assert plot.data["value"].min() > 0.9
    assert "once enough people have entered" in plot.labels.caption
