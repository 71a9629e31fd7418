"""The tables and words of a predictive check's plots."""

import pandas as pd

from epikinetics_py.assessment.predictive_result import PredictiveCheck
from epikinetics_py.plots import checks
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import Notes

_KEYS = {
    "quantiles": {
        "quantile_10": "10th percentile",
        "quantile_50": "Median",
        "quantile_90": "90th percentile",
    },
    "censoring": {"share_below": "Below the lower limit", "share_above": "Above the upper limit"},
    "survival": {"survival": ""},
    "events": {"events": ""},
}
_BANDS = "Points are observed. Lines and bands are the replicates' median and 95% interval."
_RINGS = " Outliers are ringed, at their mean over all draws, and the furthest are named."
_MOST_NAMED = 5  # in a panel


def plot_check(check: PredictiveCheck, kind: str) -> p9.ggplot:
    """Draw one of the check's kinds."""

    clock = check.clock if check.origin is None else "Date"

    def notes(y: str, caption: str, x: str = clock) -> Notes:
        title = f"{check.source.capitalize()} predictive check"
        return Notes(x, y, title, " ".join(filter(None, [check.caveat, check.statement])), caption)

    if kind == "qq":
        caption = (
            "Each line is one joint draw's residuals. Under a right model, a line lies in the band "
            "at about 95% of its points."
        )
        return checks.plot_qq(check.qq, notes("Residual", caption, "Expected residual"))
    if kind == "residuals":
        rows = check.residuals
        word, key = ("line", "line") if "line" in rows else ("row", "source_row")
        named = check.outliers.groupby("biomarker", observed=True).head(_MOST_NAMED)
        caption = (
            f"Residuals are from draw {rows['draw'].iloc[0]:,}, and a censored row's is random "
            "within its interval. A right model leaves 95% between the dashes. The line joins the "
            "means of the spans of time."
        ) + (_RINGS if len(named) else "")
        return checks.plot_residuals(
            _placed(rows),
            _means(rows, check.data),
            _placed(named).assign(name=f"{word} " + named[key].astype(str)),
            notes("Quantile residual", caption),
        )

    keys, table = _KEYS[kind], check.data
    table = table[table["statistic"].isin(keys)]
    table = table.assign(
        panel=table["biomarker" if "biomarker" in table else "group"],
        key=pd.Categorical(table["statistic"].map(keys), list(keys.values())),
    )
    if kind == "quantiles":
        caption = (
            f"{_BANDS} In both, a censored result counts at its limit and a dilution step at its "
            "middle."
        )
        return checks.plot_bands(table, "titre", notes("Titre", caption))
    if kind == "censoring":
        occurs = (table["observed"] + table["upper"]).groupby(
            table["key"], observed=True
        ).transform("max") > 0
        if not occurs.any():
            return checks.plot_bands(table, "share", notes("Censored", "Nothing is censored."))
        return checks.plot_bands(table[occurs], "share", notes("Censored", _BANDS))
    if kind == "events":
        caption = (
            "Points are observed. Boxes are the replicates' median and 95% interval in each span. "
            "In both, an event in a window counts at its middle."
        )
        return checks.plot_spans(table, notes("Events", caption), check.origin)
    first = table.drop_duplicates("group")
    first = first.assign(time_to=first["time_from"], observed=1.0, median=1.0, lower=1.0, upper=1.0)
    table = pd.concat([first, table], ignore_index=True)
    caption = f"{_BANDS} Both are life tables, with an event in a window at its middle."
    table = table.assign(time=table["time_to"])
    return checks.plot_bands(table, "share", notes("Free of the event", caption), check.origin)


def _placed(rows: pd.DataFrame) -> pd.DataFrame:
    """All the draws make a row an outlier, and in any one of them it may look ordinary."""
    residual = rows["residual"].mask(rows["outlying"], rows["mean_residual"])
    return rows.assign(panel=rows["biomarker"], residual=residual)


def _means(rows: pd.DataFrame, data: pd.DataFrame) -> pd.DataFrame:
    span = data["time_to"].drop_duplicates().sort_values().searchsorted(rows["time"].to_numpy())
    spans = rows.assign(panel=rows["biomarker"], span=span).groupby(
        ["panel", "span"], observed=True
    )
    return spans.agg(time=("time", "median"), residual=("residual", "mean")).reset_index()
