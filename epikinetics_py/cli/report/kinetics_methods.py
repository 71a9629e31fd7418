"""The methods of a kinetics fit: a paragraph for a paper, and the priors."""

from collections.abc import Mapping

import numpy as np

import epikinetics_py as ek
from epikinetics_py.choices import Choices, format_choice_value
from epikinetics_py.cli.report import any_model
from epikinetics_py.cli.report.blocks import Blocks, Table, Text
from epikinetics_py.cli.report.kinetics import headline
from epikinetics_py.cli.report.request import Request
from epikinetics_py.cli.report.wording import name_of, number, series, tabulate
from epikinetics_py.kinetics.plot_tables import level_title
from epikinetics_py.messages import Argument, Message, Wording

_WANING = {
    "two_slopes": "linearly at an early and a late rate",
    "one_slope": "linearly at one rate",
    "power_law": "by a power law: at a time t after the peak the titre is (1 + t / s)^(-a) of it, "
    "where a is the waning exponent and s the waning scale",
}
_NOISE = {"normal": "Normal", "student_t": "Student-t, with 4 degrees of freedom,"}


def methods(fit: ek.KineticsFit, request: Request) -> Blocks:
    """A paragraph for a paper, and the priors."""
    yield Text(model_paragraph(fit))
    yield Text(any_model.computation(fit))
    yield from describe_choices(fit.choices)
    yield from prior_tables(fit.prepared)
    yield from any_model.parameters(fit)


def model_paragraph(fit: ek.KineticsFit) -> str:
    """Describe the model that was fitted."""
    prepared = fit.prepared
    sentences = [
        f"We modelled {headline(fit)}, with a Bayesian hierarchical model on the log2 scale, after "
        "Russell et al. (2024, doi:10.1016/S1473-3099(24)00484-5). For each biomarker, the latent "
        "log titre rises linearly from exposure to a peak, and then wanes "
        f"{_WANING[prepared.curve.name]}."
    ]
    if prepared.pre_exposure == "baseline":
        sentences.append("Before exposure it is constant, so earlier samples measure the baseline.")
    if varying := prepared.participant_parameters:
        link = (
            "correlated between biomarkers, by one fitted matrix for all the parameters"
            if prepared.biomarker_correlation == "fitted"
            else "shared by all biomarkers"
        )
        sentences.append(
            f"Participants varied in {series(map(name_of, varying))}, with each person's "
            f"standardised departure in a parameter {link}."
        )
    if affected := prepared.covariate_parameters:
        how = (
            "separately for each biomarker"
            if prepared.covariates_by_biomarker
            else "alike for all biomarkers"
        )
        sentences.append(
            f"Covariates ({prepared.design.formula}) acted on {series(map(name_of, affected))}, "
            f"{how}."
        )
    each = ", with an SD for each biomarker" if prepared.noise_by_biomarker else ""
    sentences.append(
        f"Measurement error was {_NOISE[prepared.noise.name]} on the log2 scale{each}."
    )
    kinds = prepared.account.censoring
    if censored := [f"{n:,} {kind}-censored" for kind, n in kinds.items() if n and kind != "none"]:
        sentences.append(
            f"Each censored result ({series(censored)}) contributed the probability of its range "
            "to the likelihood."
        )
    return " ".join(sentences)


def describe_choices(choices: Choices) -> Blocks:
    """Any model's automatic choices, and the arguments that give the same model."""
    if not choices:
        return
    columns = {
        "Option": [choice.option.replace("_", " ").capitalize() for choice in choices],
        "Value": [format_choice_value(choice.value) for choice in choices],
        "Evidence": [choice.evidence for choice in choices],
    }
    yield tabulate("Options that were chosen from the data, before sampling.", columns)
    fields = {f"argument_{i}": Argument(c.option, c.value) for i, c in enumerate(choices)}
    names = [f"{{{name}}}" for name in fields]
    arguments = Wording(python=", ".join(names), command_line=" ".join(names))
    yield Text("Added to the original ones, these arguments give the same model explicitly.")
    yield Text(Message("{arguments}", arguments=arguments, **fields), "command")


def prior_tables(prepared: ek.PreparedData) -> Blocks:
    """The priors, in one table or, where they differ by biomarker, in one each."""
    if prepared.priors.adaptive:
        yield Text(
            "The priors were weakly informative, and were adapted to each biomarker's scale and to "
            "the times of the samples."
        )
    for name, priors in prepared.priors.distinct().items():
        yield _prior_table(f"Priors for {name}." if name else "Priors.", priors, prepared)
    if prepared.biomarker_correlation == "fitted":
        yield Text(
            "The prior of the correlation matrix is close to uniform, or LKJ(1): the inverse tanh "
            "of each partial correlation is Normal, with the variance that it has under LKJ(1)."
        )


def _prior_table(title: str, priors: ek.Priors, prepared: ek.PreparedData) -> Table:
    names = prepared.curve.parameters

    def scales(sds: Mapping[str, float], used: tuple[str, ...], law: str) -> list[str]:
        return [law.format(sds[name]) if name in used else number(np.nan) for name in names]

    varying, affected = prepared.participant_parameters, prepared.covariate_parameters
    columns = {
        "Parameter": [name_of(name).capitalize() for name in names],
        "Population": ["Normal({:g}, {:g})".format(*priors.population[name]) for name in names],
        "SD between people": scales(priors.participant_sd, varying, "half-Normal({:g})"),
        "Covariate effect": scales(priors.covariate_sd, affected, "Normal(0, {:g})"),
    }
    floor = (
        f", with its density at x multiplied by exp(-({priors.observation_sd_floor:g} / x)² / 2)"
    )
    floor *= priors.observation_sd_floor > 0
    return tabulate(
        f"{title} Levels are {level_title('model', prepared.reference_value)}, and the other "
        "parameters are kept positive. Effects are in log2 units for the baseline, and on the "
        "natural-log scale otherwise. The SD of measurement error is "
        f"half-Normal({priors.observation_sd:g}){floor}.",
        columns,
    )
