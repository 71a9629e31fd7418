"""The sections of a survival fit's report."""

from collections.abc import Iterator

import pandas as pd

import epikinetics_py as ek
from epikinetics_py.cli.report import any_model, kinetics_methods
from epikinetics_py.cli.report.blocks import (
    Blocks,
    Columns,
    Estimate,
    Export,
    Facts,
    Figure,
    Table,
    Text,
)
from epikinetics_py.cli.report.request import Request
from epikinetics_py.cli.report.wording import (
    announced,
    at_times,
    estimates,
    figures,
    held_fixed,
    landmarks,
    number,
    percent,
    references,
    series,
    spread,
    subjects,
    tabulate,
)
from epikinetics_py.inputs.design import Design
from epikinetics_py.inputs.rows import counted, show
from epikinetics_py.survival.events import Events


def headline(fit: ek.SurvivalFit) -> str:
    """Sum up the study in a line."""
    events = fit.prepared.events
    return (
        f"{counted(int(events.happened.sum()), 'event')} among "
        f"{counted(len(events), 'participant')}"
    )


def data(fit: ek.SurvivalFit, request: Request) -> Blocks:
    """Who was followed, and how their follow-up ended."""
    yield Facts(fit.prepared.facts())
    yield from groups(fit.prepared)


def groups(prepared: ek.SurvivalData) -> Blocks:
    """Each group's people, events and time at risk."""
    table = prepared.summary()
    counts = ["people", "events", "right_censored"]
    counts += [name for name in ("left_censored", "interval_censored") if table[name].any()]
    columns = {
        name.replace("_", "-").capitalize(): figures(table[name], "{:,}".format) for name in counts
    }
    columns["Time at risk"] = figures(table["time_at_risk"], number)
    caption = "Follow-up by group. The time at risk is that known to be free of the event."
    yield tabulate(caption, subjects(table, prepared.design), columns)
    yield Export("groups", table)


def curves(fit: ek.SurvivalFit, request: Request) -> Blocks:
    """Survival over time, and its summaries."""
    prepared, design = fit.prepared, fit.prepared.design
    if prepared.coding.competing:
        yield Text(
            "These results are cause-specific: they describe a world without the other ways in "
            "which follow-up ended, so one minus survival is not the real risk."
        )
    yield Figure("curves", "Fitted survival over the data's own steps.", fit.plot)
    start = prepared.first_time
    times = [t for t in landmarks(prepared.last_time, in_days=prepared.in_days) if t > start]
    quoted = at_times(times or [prepared.last_time], in_days=prepared.in_days)
    if start:
        yield Text(
            f"Nobody was followed before time {start:,g}, so these results are for people who "
            "were free of the event then, and the restricted mean counts from then."
        )
    shares = fit.predict(times=list(quoted)).data
    yield spread("The share free of the event.", shares, design, "time", quoted, percent)
    medians = fit.median_survival()
    means = fit.restricted_mean(horizon=request.horizon)
    ends = ("estimate", "lower", "upper")
    columns = {
        "Median survival": estimates(medians, columns=ends),
        f"Restricted mean to {means['horizon'].iloc[0]:,g}": estimates(means, columns=ends),
    }
    caption = (
        "The restricted mean is the average time free of the event up to its horizon. Times are "
        f"in {'days' if prepared.in_days else 'the unit of the data'}.{held_fixed(means, design)}"
    )
    yield tabulate(caption, subjects(medians, design), columns)
    yield Export("curves", fit.predict().data)
    yield Export("median-survival", medians)
    yield Export("restricted-mean", means)


def hazard_ratios(fit: ek.SurvivalFit, request: Request) -> Blocks:
    """The covariates' effects on the hazard."""
    design = fit.prepared.design
    if not design.names:
        return
    table = ek.hazard_ratios(fit)
    yield Text(
        "A ratio below 1 means a lower hazard."
        + references(design)
        + (" A number's ratio is for one unit more." if design.continuous else "")
    )
    efficacies = estimates(
        table.fillna(0), percent, ("efficacy", "efficacy_lower", "efficacy_upper")
    )
    efficacy: Columns = {
        "Efficacy": [
            cell if is_contrast else Estimate("")
            for cell, is_contrast in zip(efficacies, fit.group_contrasts, strict=True)
        ],
    }
    ratios, probabilities = ratio_columns(table)
    caption = "Hazard ratios. Efficacy, for a group, is one minus its ratio."
    yield announced(tabulate(caption, ratios, efficacy, probabilities))
    yield Export("hazard-ratios", table)


def ratio_columns(table: pd.DataFrame) -> tuple[Columns, Columns]:
    """Write hazard ratios under their names, and then the probabilities that they are below 1."""
    ratios = estimates(table, columns=("hazard_ratio", "lower", "upper"))
    return (
        {"Covariate": table["covariate"], table["quantity"].iloc[0].capitalize(): ratios},
        {"Probability below 1": figures(table["probability_of_benefit"], percent)},
    )


def methods(fit: ek.SurvivalFit, request: Request) -> Blocks:
    """A paragraph for a paper, and the priors."""
    prepared = fit.prepared
    breaks, design = [show(time) for time in prepared.periods.breaks], prepared.design
    baseline = f"constant between breaks at {series(breaks)}" if breaks else "constant"
    sentences = [
        f"We modelled {headline(fit)} with a Bayesian "
        f"{'cause-specific ' if prepared.coding.cause_specific else ''}"
        f"{'proportional hazards' if design.names else 'hazard'} model, whose baseline hazard was "
        f"{baseline}.",
        *assumptions(design, prepared.events, "covariates"),
    ]
    yield Text(" ".join(sentences))
    yield Text(any_model.computation(fit))
    yield from kinetics_methods.describe_choices(fit.choices)
    yield prior_table("Priors.", prepared.priors)
    yield from any_model.parameters(fit)


def assumptions(design: Design, events: Events, covariates: str) -> Iterator[str]:
    """Say, a sentence at a time, what a hazard depends on and how follow-up was counted."""
    if design.names:
        yield f"The {covariates} were {design.formula.lstrip('~ ')}."
    if events.windowed.any():
        yield "An event known only to lie in a window contributed its probability."
    if events.entry.any():
        yield "People were at risk only from their entry."
    yield "Censoring was assumed to say nothing more about a person's risk."


def prior_table(title: str, priors: ek.SurvivalPriors) -> Table:
    """Tabulate a hazard's priors."""
    facts = priors.facts()
    return tabulate(
        f"{title} A ratio's is per SD of a numeric covariate other than 0/1.",
        {"Parameter": facts.keys(), "Prior": facts.values()},
    )
