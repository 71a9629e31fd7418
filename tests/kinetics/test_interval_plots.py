"""Where intervals, marks and their limits are drawn, read back from the Matplotlib figures."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import to_hex

from epikinetics_py.kinetics.individual_plots import plot_individual
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.plots.style import PALETTE


def prepare(values, *, dilution=2, **options):
    sheet = pd.DataFrame({"pid": 1, "day": range(len(values)), "titre_type": "H1", "value": values})
    return prepare_data(sheet, exposure=None, dilution=dilution, **options)


def panel(plot):
    figure = plot.draw()
    figure.draw_without_rendering()
    return figure.axes[0]


def boxes(ax):
    """Each box's time, ends, sides in points from its time, and colour."""
    return [
        (time, *path.get_extents().intervaly, *72 * path.get_extents().intervalx, to_hex(colour))
        for item in ax.collections
        if type(item) is PolyCollection
        for (time, _), path, colour in zip(
            item.get_offsets(), item.get_paths(), item.get_edgecolor(), strict=True
        )
    ]


def marks(plot, unit=1):
    """What is drawn, as titres. Coordinates are log2 of the titre over ``unit``."""
    ax = panel(plot)
    found = {"box": [box[1:3] for box in boxes(ax)]}
    found["dashed"] = [line.get_ydata()[0] for line in ax.lines if len(line.get_xdata()) == 2]
    for dots in (item for item in ax.collections if isinstance(item, PathCollection)):
        corners = dots.get_paths()[0].vertices
        kind = "circle" if len(corners) > 4 else "up" if corners[0, 1] > 0 else "down"
        found[kind] = list(dots.get_offsets()[:, 1])
    return {k: sorted((unit * np.exp2(y)).round(6).tolist()) for k, y in found.items() if y}


@pytest.mark.parametrize("scale", ["response", "model"])
@pytest.mark.parametrize("view", ["data", "fit", "individual"])
def test_every_plot_draws_titres_between_their_steps(make_fit, view, scale):
    prepared = prepare(["<10", "10", "1:40", "2560", ">2560"], reference_value=5)
    fit = make_fit(prepared)
    if view == "individual":
        plot = plot_individual(fit, 1, scale=scale)
    else:
        plot = fit.plot(type="data" if view == "data" else "population", scale=scale)
    assert marks(plot, unit=5 if scale == "model" else 1) == {
        "box": [[10, 20], [40, 80], [2560, 5120]],
        "down": [10],
        "up": [5120],
        "dashed": [10, 5120],
    }


@pytest.mark.parametrize(
    ("values", "options", "lower", "upper"),
    [
        (["<10", "40", ">2560"], {}, 10, 2560),
        (["≤10", "40", "≥2560", "2560"], {}, 20, 2560),
        (["<10", "2560", "40", ">2560"], {"lower_limit": 10, "upper_limit": 2560}, 10, 5120),
        ([10, 40, 2560], {"lower_limit": 10, "upper_limit": 2560}, 20, 2560),
        (["≤10", "43.5", ">2560", "2560"], {"dilution": None}, 10, 2560),
    ],
)
def test_triangles_and_limits_are_where_censoring_starts(make_fit, values, options, lower, upper):
    prepared = prepare(values, **options)
    shown = marks(prepared.plot())
    assert (shown["down"], shown["up"], shown["dashed"]) == ([lower], [upper], [lower, upper])
    fit = make_fit(prepared)
    assert fit.predict().censoring_limits["value"].tolist() == [lower, upper]
    in_log2 = fit.predict(scale="model").censoring_limits["value"]
    np.testing.assert_allclose(in_log2, np.log2([lower, upper]))


@pytest.mark.parametrize("scale", ["natural", "log2"])
def test_bounds_of_every_kind_share_a_plot(scale):
    ends = pd.DataFrame({"low": [None, 30, 55, 700], "high": [12, 90, 55, None]})
    sheet = (np.log2(ends) if scale == "log2" else ends).assign(
        pid=1, titre_type="H1", day=range(4)
    )
    prepared = prepare_data(
        sheet, exposure=None, lower_bound="low", upper_bound="high", scale=scale
    )
    assert marks(prepared.plot()) == {
        "down": [12],
        "box": [[30, 90]],
        "circle": [55],
        "up": [700],
        "dashed": [12, 700],
    }


def test_someone_with_no_marks_is_shown_the_assays_limits(make_fit):
    sheet = pd.DataFrame({"pid": [1, 1, 2], "day": [0, 9, 0], "value": ["<10", ">640", "80"]})
    fit = make_fit(prepare_data(sheet.assign(titre_type="H1"), exposure=None, dilution=2))
    assert marks(plot_individual(fit, 2)) == {"box": [[80, 160]], "dashed": [10, 640]}


def test_coinciding_titres_widen_a_box_and_biomarkers_share_it():
    cases = [("H1", 40)] * 300 + [("H3", 40)] * 100 + [("H1", 80)] * 20 + [("H1", 160)]
    sheet = pd.DataFrame(cases, columns=["titre_type", "value"]).assign(pid=range(421), day=28)
    plot = prepare_data(sheet, exposure=None, dilution=2, lower_limit=False).plot()
    ax = panel(plot)
    drawn = pd.DataFrame(boxes(ax), columns=["time", "low", "high", "left", "right", "colour"])
    first, second, some, one = drawn.assign(width=drawn["right"] - drawn["left"]).itertuples()
    assert (first.colour.upper(), second.colour.upper()) == PALETTE[:2]
    assert (first.left, first.right) == pytest.approx((-second.right, second.left))
    assert first.width == pytest.approx(3 * second.width)
    assert 20 > first.width + second.width > some.width > one.width > 1
    assert "wider where more results share it" in plot.labels.caption
    # With no limit to stretch it, the axis still reaches the top, and follows the series.
    assert [label.get_text() for label in ax.get_yticklabels()] == ["40", "80", "160", "320"]
