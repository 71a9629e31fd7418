"""What the plots show, read back from the Matplotlib figures that they draw."""

import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.text import Text
from scipy import stats

from epikinetics_py.errors import ConvergenceWarning, EpikineticsWarning, InputError
from epikinetics_py.kinetics.individual_plots import plot_individual
from epikinetics_py.kinetics.plotting import plot_epikinetics_data
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.priors import epikinetics_priors
from epikinetics_py.kinetics.simulate import simulate_cohort
from epikinetics_py.plots.style import GREY, PALETTE

BLUE, ORANGE = PALETTE[:2]


def draw(plot):
    figure = copy.deepcopy(plot).draw()
    figure.draw_without_rendering()
    return figure


def limit_lines(ax):
    """On a log2 axis, the figure's coordinates are logarithms."""
    dashed = [line for line in ax.lines if list(line.get_xdata()) == [0, 1]]
    return {(round(2 ** line.get_ydata()[0], 6), line.get_color()) for line in dashed}


def points(ax):
    """Each direction of marker's times and titres."""
    found = {"circle": [], "down": [], "up": []}
    for dots in (item for item in ax.collections if isinstance(item, PathCollection)):
        corners = dots.get_paths()[0].vertices
        kind = "circle" if len(corners) > 4 else "up" if corners[0, 1] > 0 else "down"
        found[kind] += [(x, round(2**y, 6)) for x, y in dots.get_offsets()]
    return found


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


@pytest.fixture(scope="module")
def study():
    return simulate_cohort(participants=8, lower_limit=None, upper_limit=None, seed=1)


@pytest.mark.parametrize("log2_input", [False, True])
def test_censored_points_are_triangles_on_their_limit(study, log2_input):
    given = np.log2 if log2_input else lambda values: values * 5
    prepared = prepare_data(
        study.assign(value=given(study["value"])),
        lower_limit=given(32),
        upper_limit=given(256),
        scale="log2" if log2_input else "natural",
        reference_value=5,
    )
    (ax,) = draw(plot_epikinetics_data(prepared)).axes
    shown = points(ax)
    assert [y for _, y in shown["down"]] == [160] * (study["value"] <= 32).sum()
    assert [y for _, y in shown["up"]] == [1280] * (study["value"] >= 256).sum()
    exact = study["value"][study["value"].between(32, 256)]
    np.testing.assert_allclose(sorted(y for _, y in shown["circle"]), np.sort(5 * exact))
    assert limit_lines(ax) == {(160, GREY), (1280, GREY)}
    assert [label.get_text() for label in ax.get_yticklabels()] == ["160", "320", "640", "1,280"]


def test_limits_appear_only_for_their_own_panel_and_biomarker(make_fit, study):
    primed = np.where(study["group"] == "Primed", 300, np.nan)
    prepared = prepare_data(
        study, "~ group", lower_limit={"Ancestral": None, "Variant": 20}, upper_limit=primed
    )
    fit = make_fit(prepared)
    for plot in (fit.plot(), fit.predict().plot()):
        naive, primed = draw(plot).axes
        assert limit_lines(naive) == {(20, ORANGE)}
        assert limit_lines(primed) == {(20, ORANGE), (300, GREY)}
    assert [limit_lines(ax) for ax in draw(plot_individual(fit, 1)).axes] == [set(), {(20, ORANGE)}]


def test_a_limit_that_only_some_share_is_not_grey():
    study = simulate_cohort(biomarkers=list("abc"), lower_limit=None, upper_limit=None, seed=1)
    (ax,) = draw(prepare_data(study, lower_limit={"a": 20, "b": 20, "c": None}).plot()).axes
    assert limit_lines(ax) == {(20, BLUE), (20, ORANGE)}


def test_limits_by_row_do_not_flood_the_panel(study):
    prepared = prepare_data(study, lower_limit=np.linspace(20, 60, len(study)), upper_limit=500)
    plot = prepared.plot()
    assert limit_lines(draw(plot).axes[0]) == {(500, GREY)}
    assert "vary from row to row" in plot.labels.caption


def test_a_fits_curves_cover_its_points_and_pass_through_limits(known_fit, small_study):
    plot = known_fit.plot()
    last = (small_study["day"] - small_study["last_exp_day"]).dt.days.max()
    assert plot.data["time"].max() == last > 150
    assert plot.data["estimate"].max() > 512
    counts = [sum(map(len, points(ax).values())) for ax in draw(plot).axes]
    assert counts == small_study["group"].value_counts(sort=False).tolist()
    assert "95% interval" in plot.labels.subtitle
    assert "median: age = 32.5" in plot.labels.subtitle


def test_points_outside_the_chosen_times_are_counted(known_fit):
    plot = known_fit.plot(times=range(100))
    late = (known_fit.prepared.observations["time_since_exposure"] > 99).sum()
    assert f"{late} observations" in plot.labels.caption
    assert max(x for ax in draw(plot).axes for x, _ in points(ax)["circle"]) <= 99


@pytest.mark.parametrize("central", ["median", "mean"])
def test_lines_are_the_predictions_in_their_biomarkers_colour(known_fit, central):
    prediction = known_fit.predict(biomarkers="Variant", times=[0, 20, 90])
    for ax, (_, own) in zip(
        draw(prediction.plot(central=central)).axes,
        prediction.data.groupby("profile", observed=True),
        strict=True,
    ):
        (line,) = (line for line in ax.lines if len(line.get_xdata()) == 3)
        np.testing.assert_allclose(2 ** np.asarray(line.get_ydata()), own[central])
        assert line.get_color().upper().startswith(ORANGE)
        assert not any(points(ax).values())


def test_numeric_profiles_differ_by_line_style_or_if_many_by_panel(known_fit):
    few = draw(known_fit.plot(newdata=pd.DataFrame({"group": "Primed", "age": [25, 50]})))
    (ax,) = few.axes
    assert {line.get_linestyle() for line in ax.lines if len(line.get_xdata()) > 2} == {"-", "--"}
    assert {"age = 25", "age = 50", "Primed"} <= set(texts(few))
    many = known_fit.plot(newdata=pd.DataFrame({"group": "Primed", "age": range(20, 27)}))
    assert many.data["panel"].nunique() == 7


def test_unsummarised_predictions_have_a_line_a_draw(known_fit):
    for ndraws, lines in ((7, 7), (None, 500)):
        plot = known_fit.predict(summary=False, ndraws=ndraws, times=[0, 9, 50]).plot()
        (drawn,) = draw(plot).axes[0].collections
        assert isinstance(drawn, LineCollection)
        assert len(drawn.get_segments()) == 2 * lines
    assert "500 out of 1,600 draws" in plot.labels.subtitle


@pytest.mark.parametrize("summary", [True, False])
def test_one_time_is_drawn_as_points(known_fit, summary):
    ax = draw(known_fit.predict(times=28, summary=summary, ndraws=3).plot()).axes[0]
    assert len(points(ax)["circle"]) == (2 if summary else 6)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["28"]


def test_an_extreme_tail_does_not_flatten_the_plot(known_fit):
    prediction = known_fit.predict(type="new", times=[0, 10, 3000], probs=(0, 1), seed=1)
    median, lower = np.log2(prediction.data[["median", "lower"]].min())
    assert lower < median - 10 < draw(prediction.plot()).axes[0].get_ylim()[0] < median


def test_hostile_labels_stay_text(make_fit):
    study = simulate_cohort(participants=4, biomarkers=["$a_$", "_b"], groups=["$^$", "x"], seed=1)
    study = study.assign(pid="$" + study["pid"].astype(str) + "_$", panel=study["group"])
    fit = make_fit(prepare_data(study, "~ panel", lower_limit=20, upper_limit=1280))
    # As mathematics these are invalid, so drawing would fail.
    assert {r"\$a_\$", "_b", r"\$^\$"} <= set(texts(draw(fit.plot())))
    assert r"Participant \$1_\$" in texts(draw(plot_individual(fit, "$1_$")))


def test_prior_band_matches_the_priors_quantiles():
    priors = epikinetics_priors(baseline=(3, 1e-9), time_to_peak=(50, 1), boost_rate=(0.1, 0.2))
    table = priors.plot(times=[0, 10], ndraws=4000, probs=(0.1, 0.9), seed=1).data
    boost = stats.truncnorm.ppf([0.1, 0.5, 0.9], -0.5, np.inf, 0.1, 0.2)
    np.testing.assert_allclose(
        table.loc[1, ["lower", "median", "upper"]].astype(float), 3 + 10 * boost, atol=0.01
    )
    plot = priors.plot(scale="response", reference_value=5)
    assert plot.data.loc[0, "median"] == pytest.approx(40)
    assert any("80% interval" in text for text in texts(draw(priors.plot(probs=(0.1, 0.9)))))


def test_a_failed_fit_says_so_on_the_plot(make_fit, known_fit):
    fit = make_fit(known_fit.prepared, diverging=True)
    for make in (fit.plot, lambda: plot_individual(fit, 101)):
        with pytest.warns(ConvergenceWarning) as caught:
            caption = make().labels.caption
        assert len(caught) == 1
        assert fit.caveat in " ".join(caption.split())


def test_crowded_plots_warn_and_hopeless_ones_are_refused(make_fit):
    fit = make_fit(
        prepare_data(simulate_cohort(participants=101, seed=1), lower_limit=20, upper_limit=1280)
    )
    with pytest.warns(EpikineticsWarning, match="26 panels"):
        fit.predict(type="individual", participants=range(1, 14), ndraws=5).plot()
    with pytest.raises(InputError, match="202 panels"):
        fit.predict(type="individual", ndraws=5).plot()
    study = simulate_cohort(participants=2, biomarkers=list("abcdefghijklm"), seed=1)
    with pytest.warns(EpikineticsWarning, match="13 colours"):
        prepare_data(study, lower_limit=20, upper_limit=1280).plot()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "data", "times": [1]}, "`times` does not apply"),
        ({"type": "data", "scale": "log"}, "`scale`"),
        ({"type": "new"}, "`type`"),
        ({"central": "mode"}, "`central`"),
        ({"show_data": "yes"}, "`show_data`"),
    ],
)
def test_bad_options_are_refused(known_fit, options, message):
    with pytest.raises(InputError, match=message):
        known_fit.plot(**options)


def test_plotting_is_loaded_late_and_changes_no_global_state():
    script = """
import io, sys, warnings
import epikinetics_py.kinetics.individual_plots
from epikinetics_py.kinetics.priors import epikinetics_priors
assert "matplotlib" not in sys.modules
import matplotlib.pyplot as plt
plt.switch_backend("agg")
before = warnings.formatwarning, dict(plt.rcParams)
epikinetics_priors().plot().save(io.BytesIO(), format="png", verbose=False)
assert before == (warnings.formatwarning, dict(plt.rcParams))
assert not plt.get_fignums()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
