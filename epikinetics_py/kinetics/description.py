"""Describe prepared data: its mappings, its summary, and how both are printed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epikinetics_py.choices import format_choices
from epikinetics_py.fields import Display, Displayed, Fields
from epikinetics_py.inputs.account import numbered
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.rows import counted

if TYPE_CHECKING:
    from epikinetics_py.kinetics.prepared import PreparedData

DEFAULT_OPTIONS = {
    "curve": "two_slopes",
    "noise": "normal",
    "noise_by_biomarker": False,
    "covariates_by_biomarker": False,
    "biomarker_correlation": "perfect",
    "pre_exposure": "refuse",
}


class DataSummary(Displayed, Fields[Any]):
    """Counts, ranges and the design of prepared data, as attributes or by key."""

    __slots__ = ()

    def _display(self) -> Display:
        facts = describe(self)
        spread = self["participant_observations"].items()
        facts["Rows a participant"] = ", ".join(f"{name} {value:.4g}" for name, value in spread)
        tables = [self["ranges"], self["censoring"]]
        if self["covariates"]:
            tables.append(self["design_columns"][["design_column", "label"]])
        return "Summary of prepared kinetics data", facts, *tables


def mappings_of(prepared: "PreparedData") -> Fields[Any]:
    """Tabulate how participants, biomarkers and covariates are numbered and coded."""
    design, people, biomarkers = prepared.design, prepared.participants, prepared.biomarkers
    levels, typical = design.levels, design.grid()
    variables = [
        (name, "categorical", label_text(levels[name][0]), None)
        if name in levels
        else (name, "continuous", None, label_text(typical[name].iloc[0]))
        for name in design.variables
    ]
    counts = np.bincount(prepared.observations["biomarker_index"] - 1, minlength=len(biomarkers))
    return Fields(
        {
            "participants": tuple(people["participant"].tolist()),
            "biomarkers": biomarkers,
            "biomarker_order": biomarkers,
            "covariates": design.names,
            "covariate_parameters": prepared.covariate_parameters,
            "participant_parameters": prepared.participant_parameters,
            "participant": people[["participant_index", "participant", "observation_count"]],
            "biomarker": pd.DataFrame(
                {
                    "biomarker_index": np.arange(1, len(biomarkers) + 1),
                    "biomarker": biomarkers,
                    "observation_count": counts,
                }
            ),
            "factor_levels": dict(levels),
            "reference_levels": {name: values[0] for name, values in levels.items()},
            "contrasts": dict.fromkeys(levels, "treatment"),
            "contrast_matrices": {
                name: pd.DataFrame(np.eye(len(values))[:, 1:], list(values), list(values[1:]))
                for name, values in levels.items()
            },
            "design_columns": design.columns,
            "variables": pd.DataFrame(
                variables, columns=["variable", "type", "reference_level", "default"], dtype="str"
            ),
        }
    )


def count_duplicates(rows: pd.DataFrame) -> int:
    """Count the rows that repeat another's participant, time, biomarker, value and status."""
    identity = ["participant_index", "time_since_exposure", "biomarker_index", "value"]
    return int(rows.duplicated([*identity, "interval_lower", "interval_upper"]).sum())


def summarise(prepared: "PreparedData") -> DataSummary:
    """Count and describe the observations, their censoring and the design."""
    rows, mappings, specification = prepared.observations, prepared.mappings, prepared.specification
    each = mappings["participant"]["observation_count"]
    natural, reference = specification["scale"] == "natural", prepared.reference_value
    quantities = {
        "time_since_exposure": rows["time_since_exposure"],
        "response": rows["value"] if natural else reference * 2 ** rows["value_model"],
        "model_response": rows["value_model"],
    }
    account = prepared.account
    censoring = {kind: n for kind, n in account.censoring.items() if n or kind != "interval"}
    shared = (
        *("covariates", "design_columns", "variables", "covariate_parameters"),
        *("participant_parameters", "biomarker_order", "factor_levels", "reference_levels"),
    )
    return DataSummary(
        {
            "counts": {
                "observations": len(rows),
                "participants": len(each),
                "biomarkers": len(prepared.biomarkers),
                "covariates": len(mappings["covariates"]),
            },
            "duplicates": account.duplicates,
            "account": account,
            "ranges": pd.DataFrame(
                [(name, values.min(), values.max()) for name, values in quantities.items()],
                columns=["quantity", "minimum", "maximum"],
            ),
            "censoring": pd.DataFrame(
                {"censoring": list(censoring), "observations": list(censoring.values())}
            ),
            "participant_observations": {
                "min": float(each.min()),
                "q1": float(each.quantile(0.25)),
                "median": float(each.median()),
                "mean": float(each.mean()),
                "q3": float(each.quantile(0.75)),
                "max": float(each.max()),
            },
            "participant_mapping": mappings["participant"],
            "biomarker_mapping": mappings["biomarker"],
            **{name: mappings[name] for name in shared},
            "biomarker_order_source": specification["biomarker_order_source"],
            "time_already_aligned": specification["time_already_aligned"],
            "formula": specification["formula"],
            **{name: specification[name] for name in DEFAULT_OPTIONS},
            "adaptive_priors": prepared.priors.adaptive,
            "choices": prepared.choices,
            "before_exposure": int((rows["time_since_exposure"] < 0).sum()),
            "transformation": f"log2(value / {reference:g})"
            if natural
            else f"{specification['scale']} as given",
            "model_matrix_dimensions": (len(each), len(mappings["covariates"])),
        }
    )


def model_facts(options: Mapping[str, Any]) -> dict[str, str]:
    """Put into words those of the `DEFAULT_OPTIONS` that were changed."""
    changed = {name for name, default in DEFAULT_OPTIONS.items() if options[name] != default}
    family = "Student-t" if "noise" in changed else "Normal"
    noise = family + (", with an SD for each biomarker" if "noise_by_biomarker" in changed else "")
    facts = {
        "curve": ("Waning", options["curve"].replace("_", " ")),
        "noise": ("Noise", noise),
        "noise_by_biomarker": ("Noise", noise),
        "covariates_by_biomarker": ("Covariate effects", "differ by biomarker"),
        "biomarker_correlation": ("Biomarker correlation", "fitted"),
        "pre_exposure": ("Before exposure", "a flat baseline"),
    }
    return dict(fact for name, fact in facts.items() if name in changed)


def describe(summary: DataSummary) -> dict[str, str]:
    """Put a summary's main facts into words."""
    counts, ranges = summary["counts"], summary["ranges"].set_index("quantity")

    def span(quantity: str) -> str:
        return "{:.4g} to {:.4g}".format(*ranges.loc[quantity])

    facts = {
        "Observations": f"{counts['observations']:,} from "
        + counted(counts["participants"], "participant"),
        "Biomarkers": f"{', '.join(summary['biomarker_order'])} "
        f"(order: {summary['biomarker_order_source']})",
        "Covariates": summary["formula"] if summary["covariates"] else "none",
    }
    if summary["covariates"]:
        facts["Covariates act on"] = ", ".join(summary["covariate_parameters"])
    if summary["reference_levels"]:
        references = summary["reference_levels"].items()
        facts["Reference levels"] = ", ".join(f"{n}={label_text(v)}" for n, v in references)
    facts["Participant effects"] = ", ".join(summary["participant_parameters"]) or "none"
    facts |= model_facts(summary)
    if summary["pre_exposure"] == "baseline":
        facts["Before exposure"] += f", with {counted(summary['before_exposure'], 'observation')}"
    if summary["adaptive_priors"]:
        facts["Priors"] = "adapted to the data"
    facts["Censoring"] = ", ".join(f"{n:,} {kind}" for kind, n in summary["censoring"].to_numpy())
    aligned = " (as given)" if summary["time_already_aligned"] else ""
    facts["Time since exposure"] = span("time_since_exposure") + aligned
    facts["Model scale"] = f"{summary['transformation']}, from {span('model_response')}"
    if summary["duplicates"]:
        facts["Exact duplicates"] = f"{counted(summary['duplicates'], 'row')}, kept"
    facts |= format_choices(summary["choices"])
    facts |= summary["account"].code_facts() | numbered(summary["account"].notes)
    return facts
