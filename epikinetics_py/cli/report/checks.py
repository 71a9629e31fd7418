"""The section that asks whether the model describes the data, and how far the priors matter."""

from dataclasses import replace
from functools import partial

import pandas as pd

import epikinetics_py as ek
from epikinetics_py.assessment.predictive_evidence import LEVEL
from epikinetics_py.assessment.predictive_result import PredictiveCheck
from epikinetics_py.assessment.sensitivity import CONFLICT, INDIRECT
from epikinetics_py.cli.report.blocks import ALERT, Blocks, Estimate, Export, Facts, Figure, Text
from epikinetics_py.cli.report.disclosure import build_date_mask
from epikinetics_py.cli.report.request import Request
from epikinetics_py.cli.report.wording import figures, number, tabulate
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.rows import counted, listing
from epikinetics_py.loading import AnyFit
from epikinetics_py.messages import Argument, Message, join_messages

_CAPTIONS = {
    "quantiles": "The spread of results over time. Points should mostly lie within their bands.",
    "residuals": "How far each result lies from its participant's curve. Look for a trend.",
    "censoring": "The share of results beyond each limit, observed and predicted.",
    "survival": "The share free of the event. Points should mostly lie within their bands.",
    "events": "The events in each span of time, observed and predicted.",
}
# Plots take most of the time, so these are drawn only to show a finding.
_ONLY_FOR = {"censoring": "censoring", "events": "hazard_over_time"}
_SIDES = {"left": "below limit", "right": "above limit", "interval": "interval"}
_MOST_OPEN = 10  # Rows of a table that starts open.


def model_checks(fit: AnyFit, request: Request) -> Blocks:
    """The data beside the model's replicates of them, and then the priors' influence."""
    check = ek.predictive_check(fit)
    yield Text(
        "The data are set beside replicates drawn from the fitted model, which are censored as "
        f"the data were. A right model has any finding in at most about {LEVEL:.0%} of studies. "
        "A small study can pass with a wrong model, and a very large one can fail by too little "
        "to matter."
    )
    if isinstance(fit, ek.SurvivalFit):
        yield from _predictive(check, "event times", request)
    else:
        yield from _predictive(check, "titres", request)
    if events := check.events:
        if not request.participant_ids:  # Its spans end at infections, so they get no dates.
            events = replace(events, origin=None, clock=build_date_mask(fit, request)(events.clock))
        yield from _predictive(events, "infections", request)
    yield from _sensitivity(fit)


def _predictive(check: PredictiveCheck, subject: str, request: Request) -> Blocks:
    name, findings = f"check-{subject.replace(' ', '-')}", check.findings
    flagged = findings[findings["flagged"]].sort_values("p_value", kind="stable")
    checks = f"{counted(len(findings), 'check')} of the {subject}"
    yield Text(f"The {subject}", "heading")
    if flagged.empty:
        yield Text(f"No problem was found by {checks}.", "" if check.caveat else "passed")
    else:
        yield Text(f"{counted(len(flagged), 'problem')} found by {checks}.", ALERT)
    for row in flagged.to_dict("records"):
        p_value = f"(p {_chance(row['p_value'], '= ')})."
        yield Text(join_messages([row["finding"], p_value, row["remedy"]]))
    if len(flagged) > 1:
        yield Text("One fault can raise several findings. Change one thing, and fit again.", "note")
    if check.hint:
        yield Text(check.hint)
    yield Export(f"{name}-findings", findings)
    for kind in filter(_CAPTIONS.__contains__, check.kinds):
        if kind not in _ONLY_FOR or _ONLY_FOR[kind] in set(flagged["check"]):
            yield Figure(f"{name}-{kind}", _CAPTIONS[kind], partial(check.plot, kind))
    yield Export(name, check.data)
    yield from _outliers(check.outliers, name, subject, request)


def _outliers(rows: pd.DataFrame, name: str, subject: str, request: Request) -> Blocks:
    """List the outlying rows, so that their owner can find them without their ids."""
    if rows.empty:
        yield Text(f"None of the {subject} is an outlier.")
        return
    unwanted = ["draw", "quantile", "residual", "outlying"]  # Those of one draw only.
    unwanted += ["source_row"] * ("line" in rows) + ["participant"] * (not request.participant_ids)
    rows = rows.drop(columns=unwanted, errors="ignore")
    where = "Lines are those of the file." if "line" in rows else ""
    where += "Rows count from 1 in the table that was fitted." * ("source_row" in rows)
    yield Text(
        f"{counted(len(rows), 'outlier')} among the {subject} should be checked against the "
        "source. The fit includes every outlier.",
        ALERT,
    )
    labels = {"line": "Line", "source_row": "Row"}
    labels |= {"participant": "Participant", "biomarker": "Biomarker"}
    who = {label: [*map(label_text, rows[key])] for key, label in labels.items() if key in rows}
    what = {"Time": figures(rows["time"], "{:,.8g}".format)}
    if "value" in rows:
        what["Result"] = [
            Estimate(f"{value:,.8g}" if pd.notna(value) else "", _SIDES.get(kind, ""))
            for value, kind in zip(rows["value"], rows["censoring"], strict=True)
        ]
    what["Chance of one so far out"] = figures(rows["p_value"], _chance)
    caption = f"The outliers, furthest first. {where}"
    yield tabulate(caption, who, what, folded=len(rows) > _MOST_OPEN)
    yield Export(f"{name}-outliers", rows)


def _sensitivity(fit: AnyFit) -> Blocks:
    yield Text("The priors", "heading")
    try:
        found = ek.prior_sensitivity(fit)
    except InputError as error:  # A fit that is too short, as its verdict has said already.
        yield Text(join_messages(["Their influence cannot be judged.", error.message]), "note")
        return
    yield Text(
        f"{found.verdict} This comes from raising the priors to a power near 1 and seeing how far "
        "each posterior moves (Kallioinen et al. 2023, doi:10.1007/s11222-023-10366-5)."
    )
    yield Export("prior-sensitivity", found.data)
    flagged = found.flagged
    direct = flagged[flagged["diagnosis"] != INDIRECT]
    if conflicts := direct.loc[direct["diagnosis"] == CONFLICT, "variable"].tolist():
        which = f"{counted(len(conflicts), 'parameter')}: {listing(conflicts, 3)}"
        yield Text(f"The data conflict with the prior of {which}.", ALERT)
    if len(direct):
        yield Facts({k.capitalize(): text for k, text in found.advice.items() if k != INDIRECT})
        adapts = isinstance(fit, ek.KineticsFit) and not fit.prepared.priors.adaptive
        adaptive = Message(
            " For weak ones that suit this assay and follow-up, give {adaptive}.",
            adaptive=Argument("priors", "adaptive"),
        )
        yield Text(
            Message("Set other priors with {@priors}.{more}", more=adaptive if adapts else "")
        )
        yield tabulate(
            "The parameters that move with their own priors. A sensitivity counts from "
            f"{found.threshold:g}.",
            {"Parameter": direct["variable"], "Diagnosis": direct["diagnosis"]},
            {
                "Sensitivity to the priors": figures(direct["prior"], number),
                "Sensitivity to the data": figures(direct["likelihood"], number),
            },
            folded=len(direct) > _MOST_OPEN,
        )
    if others := len(flagged) - len(direct):
        yield Text(
            f"Moved only by another's prior: {counted(others, 'parameter')}, which "
            "tables/prior-sensitivity.csv lists.",
            "note",
        )


def _chance(p_value: float, equals: str = "") -> str:
    return "< 0.0001" if p_value < 1e-4 else f"{equals}{p_value:.2g}"
