"""The sections that a joint fit of titres and infections adds to a kinetics report."""

import pandas as pd

import epikinetics_py as ek
from epikinetics_py.cli.report import any_model, kinetics, kinetics_methods, survival
from epikinetics_py.cli.report.blocks import Blocks, Columns, Estimate, Export, Facts, Figure, Text
from epikinetics_py.cli.report.request import Request
from epikinetics_py.cli.report.wording import (
    EXTRAPOLATED,
    announced,
    at_times,
    estimates,
    figures,
    landmarks,
    number,
    percent,
    references,
    series,
    spread,
    tabulate,
)
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.rows import counted
from epikinetics_py.protection.reference import titre_text

_OUTSIDE = f"{EXTRAPOLATED} marks a result that rests on titres or times outside the data."


def headline(fit: ek.ProtectionFit) -> str:
    """Sum up the study in a line."""
    return f"{kinetics.headline(fit)}, and {_infections(fit)}"


def caveat(fit: ek.ProtectionFit) -> str | None:
    """What to say beside the hazard's results, which a prior may limit when the curves are sure."""
    return " ".join(filter(None, [fit.caveat, fit.prior_caveat])) or None


def data(fit: ek.ProtectionFit, request: Request) -> Blocks:
    """Who was infected, and the samples that this keeps out."""
    prepared = fit.prepared
    summary = prepared.summary()
    facts = prepared.facts()
    for name, levels in kinetics.groups(fit).items():
        infected = pd.Series(prepared.events.happened).groupby(
            prepared.design.units[name].array, observed=True
        )
        count, size = infected.sum(), infected.size()
        facts[f"Infections by {name}"] = ", ".join(
            f"{label_text(level)} ({count[level]:,} of {size[level]:,})" for level in levels
        )
    yield Facts(facts)
    yield Text(
        "An infection raises titres, which would make high titres look dangerous. So samples from "
        "once it may have begun are kept out of the curves, and out of the counts of results in "
        "this report. Someone left with no sample still counts as infected."
    )
    caption = f"The {prepared.biomarker} results, with those that are kept out."
    yield Figure("infections", caption, prepared.plot)
    yield from survival.groups(prepared.survival)
    periods = summary["periods"]
    columns: Columns = {
        "Period": periods["period"],
        "Infections": figures(periods["infections"], lambda count: f"{round(count, 1):,g}"),
        "Days at risk": figures(periods["time_at_risk"], number),
    }
    if prepared.breaks:
        yield tabulate("Infections in each period of the baseline hazard", columns, folded=True)
    yield Export("periods", periods)


def protection(fit: ek.ProtectionFit, request: Request) -> Blocks:
    """What titre goes with protection, and for how long."""
    yield Text(
        "A correlate is an association, not proof of cause. People with high titres may differ in "
        "other ways that protect them. These results do not show that raising a titre would "
        "protect anyone, or that a threshold holds for another vaccine, variant or assay.",
        "caveat",
    )
    yield from _ratios(fit)
    yield from _against_titre(fit, request)
    yield from _over_time(fit, request)


def _ratios(fit: ek.ProtectionFit) -> Blocks:
    table, design = ek.hazard_ratios(fit), fit.prepared.hazard_design
    first = table.iloc[0]
    if fit.prepared.fixed_per_doubling is None:
        yield Text(
            f"Each doubling of the {fit.prepared.biomarker} titre goes with a {first['quantity']} "
            f"of {number(first['hazard_ratio'])} (95% credible interval {number(first['lower'])} "
            f"to {number(first['upper'])}). A ratio below 1 means a lower hazard of infection."
        )
    else:
        yield Text(
            f"The ratio per doubling was fixed at {number(first['hazard_ratio'])}, so the "
            "protection that follows is assumed, and not estimated."
        )
    caption = "Hazard ratios."
    if design.names:
        caption += (
            " A covariate's compares people with the same titre, so it leaves out any effect "
            f"through the titre.{references(design)}"
        ) + " A number's ratio is for one unit more." * bool(design.continuous)
    yield announced(tabulate(caption, *survival.ratio_columns(table)))
    yield Export("hazard-ratios", table)


def _against_titre(fit: ek.ProtectionFit, request: Request) -> Blocks:
    curve = ek.protection_curve(fit, reference_titre=request.reference_titre)
    table, (low, high) = curve.thresholds, map(titre_text, curve.titre_range)
    chosen = " It was chosen near the low end of the data." * (request.reference_titre is None)
    yield Text(curve.title, "heading")
    yield Text(
        f"Protection is one minus the hazard ratio against a titre of "
        f"{titre_text(curve.reference_titre)}.{chosen} Every figure below depends on that "
        "reference, so quote it with them; --reference-titre sets another. Titres here are "
        f"latent, or free of measurement error, and the data cover those from {low} to {high}."
    )
    columns: Columns = {
        "Protection": [*map(percent, table["protection"])],
        "Titre": [Estimate(*(p.replace("∞", "never") for p in cell)) for cell in estimates(table)],
        "Probability outside the data": figures(table["probability_extrapolated"], percent),
        "Probability that no titre gives it": figures(table["probability_never"], percent),
    }
    caption = (
        f"The titres that go with protection, against one of {titre_text(curve.reference_titre)}."
    )
    yield announced(tabulate(caption, columns, marks=_OUTSIDE))
    yield Figure("protection-curve", "Protection at each titre.", curve.plot)
    yield Export("protection-titres", table)
    yield Export("protection-curve", curve.data)


def _over_time(fit: ek.ProtectionFit, request: Request) -> Blocks:
    events, newdata = fit.prepared.events, kinetics.profiles(fit)
    first, last = float(events.entry.min()), float(events.exit.max())
    days = [day for day in landmarks(last, in_days=True) if day >= first] or [last]
    whole, quoted = (
        ek.protection_over_time(
            fit, times=times, newdata=newdata, reference_titre=request.reference_titre
        )
        for times in (None, days)
    )
    yield Text("Protection over time", "heading")
    yield Text(
        "This follows a typical participant's titre as it rises and wanes, against someone alike "
        "whose titre stays at the reference. It is not a vaccine's efficacy in a trial."
    )
    yield Figure("protection-over-time", f"{whole.title}.", whole.plot)
    headers, design = at_times(days, in_days=True), fit.prepared.design
    yield spread(f"{quoted.statement}.", quoted.data, design, "time", headers, percent, _OUTSIDE)
    yield Export("protection-over-time", whole.data)


def methods(fit: ek.ProtectionFit, request: Request) -> Blocks:
    """Paragraphs for a paper, and the priors of the curves and of the hazard."""
    yield Text(kinetics_methods.model_paragraph(fit))
    yield Text(_hazard_paragraph(fit))
    yield Text(any_model.computation(fit))
    yield from kinetics_methods.describe_choices(fit.choices)
    yield from kinetics_methods.prior_tables(fit.prepared)
    yield survival.prior_table(
        "The hazard's priors. The baseline hazard is per day, at a titre of "
        f"{titre_text(fit.prepared.centre_titre)}.",
        fit.prepared.hazard_priors,
    )
    yield from any_model.parameters(fit)


def _hazard_paragraph(fit: ek.ProtectionFit) -> str:
    prepared = fit.prepared
    breaks, clock = prepared.clock.texts(prepared.breaks), prepared.clock.description
    baseline = f"ran on {clock}, and was constant between breaks at {series(breaks or [''])}"
    sentences = [
        f"Jointly with the titres, we modelled {_infections(fit)} by "
        f"{'cause-specific ' * prepared.coding.cause_specific}proportional hazards, with a log "
        f"hazard that was linear in each person's current latent log2 {prepared.biomarker} titre.",
        f"The baseline hazard {baseline if breaks else 'was constant'}.",
        *survival.assumptions(prepared.hazard_design, prepared.events, "hazard's covariates"),
        "Results from once an infection may have begun were kept out of the curves "
        f"({len(prepared.kept_out):,} in all), and anyone left with none stayed in the hazard.",
    ]
    return " ".join(sentences)


def _infections(fit: ek.ProtectionFit) -> str:
    return counted(int(fit.prepared.events.happened.sum()), "infection")
