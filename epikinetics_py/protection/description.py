"""Describe prepared protection data: the infections, and the samples that they keep out."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epikinetics_py.choices import format_choices
from epikinetics_py.inputs.rows import counted
from epikinetics_py.kinetics.description import DataSummary

if TYPE_CHECKING:
    from epikinetics_py.protection.prepared import ProtectionData

KEPT_OUT_NOTE = "Results taken once infection may have begun are kept out of the curve."


class ProtectionSummary(DataSummary):
    """The summary of the retained samples, with the tables ``follow_up`` and ``periods``.

    Its ``counts`` add ``infections``, ``observations_kept_out`` and
    ``participants_without_observations``.
    """

    __slots__ = ()

    def _display(self) -> tuple[Any, ...]:
        _, facts, *tables = super()._display()
        tables += [self["follow_up"], self["periods"].round(1)]
        facts = without_repeat(facts) | self["hazard_facts"]
        return "Summary of prepared protection data", facts, *tables


def without_repeat(facts: Mapping[str, str]) -> dict[str, str]:
    """Drop the account's note on the samples kept out, which `hazard_facts` counts."""
    return {label: text for label, text in facts.items() if text != KEPT_OUT_NOTE}


def summarise(prepared: "ProtectionData") -> ProtectionSummary:
    """Add the infections to the summary of the retained samples."""
    samples, survival = prepared.kinetics.summary(), prepared.survival
    totals = survival.totals
    shares = totals.window_time / totals.window_time.sum(axis=1, keepdims=True)
    periods = {
        "period": prepared.periods.labels,
        # An infection in a window is shared among the periods that the window spans.
        "infections": totals.events_by_period + totals.window_count @ shares,
        "time_at_risk": totals.time_at_risk.sum(axis=0),
    }
    return ProtectionSummary(
        {
            **samples,
            "counts": samples["counts"] | _counts(prepared),
            "follow_up": survival.summary(),
            "periods": pd.DataFrame(periods),
            "hazard_facts": hazard_facts(prepared),
        }
    )


def _counts(prepared: "ProtectionData") -> dict[str, int]:
    each = prepared.participants["observation_count"]
    return {
        "infections": int(prepared.events.happened.sum()),
        "observations_kept_out": len(prepared.kept_out),
        "participants_without_observations": int((each == 0).sum()),
    }


def hazard_facts(prepared: "ProtectionData") -> dict[str, str]:
    """Put the hazard's side of the data into words."""
    survival, clock, counts = prepared.survival, prepared.clock, _counts(prepared)
    known, events = survival.facts(), survival.events
    late = np.count_nonzero(prepared.events.entry)
    span = clock.texts([np.floor(events.entry.min()), np.ceil(events.exit.max())])
    periods = counted(len(prepared.periods), "period")
    facts = {
        "Correlate": f"{prepared.biomarker}, centred on a titre of {prepared.centre_titre:.4g}",
        "Infections": f"{known['Events']}; {known['Right-censored']} right-censored",
        "Follow-up": " to ".join(span) + (f", {late:,} with delayed entry" if late else ""),
        "Samples kept out": f"{counted(counts['observations_kept_out'], 'measurement')} taken "
        "once infection may have begun",
        "Left with no sample": counted(counts["participants_without_observations"], "participant"),
        "Hazard covariates": known["Covariates"],
        "Baseline hazard": f"{periods} on {clock.description}" if prepared.breaks else "constant",
    }
    facts |= format_choices(prepared.hazard_choices)
    if counts["participants_without_observations"]:
        facts["Left with no sample"] += ", kept in the hazard"
    if "Hazards" in known:
        facts["Hazards"] = known["Hazards"]
    if prepared.events_source:
        read = prepared.events_source.around({})
        facts |= {f"Events: {label.lower()}": text for label, text in read.items()}
    return facts
