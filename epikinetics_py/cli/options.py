"""The options, in groups that commands share.

Each has the name of the Python argument that it sets, and is passed on only if it is given, so the
defaults are Python's own.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer


def option(help: str, metavar: str | None = None) -> Any:
    """Declare an option. Its name comes from the field, and its panel of help from the group."""
    return typer.Option(help=help, metavar=metavar, show_default=False)


def _column(help: str) -> Any:
    return option(help, "COLUMN")


Text = str | None
Texts = list[str] | None
Count = int | None
Switch = bool | None  # It has a --no- form too, and is automatic if neither is given.

_FORMULA = option("Covariates, as in '~ age + sex'. Default: none.", "FORMULA")
_REFERENCE = option("Protection: the titre that it is relative to. Default: a low one.", "TITRE")
_LIMIT = "A number, a column, BIOMARKER=NUMBER once for each, or none."


@dataclass(frozen=True)
class Group:
    """Options that belong together. A subclass's docstring heads them in the help."""

    def given(self) -> dict[str, Any]:
        """Return the options that were given, by name."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: v for field, v in values if v is not field.default and v != []}


@dataclass(frozen=True)
class Columns(Group):
    """Columns"""

    id: Annotated[Text, _column("Participants' ids. Default: pid.")] = None
    time: Annotated[Text, _column("Each sample's date or day. Default: day.")] = None
    exposure: Annotated[Text, _column("The exposure's date or day. Default: last_exp_day.")] = None
    time_unit: Annotated[
        Text, option("Of numeric times: days (default), weeks, months or years.", "UNIT")
    ] = None
    no_exposure: Annotated[bool, option("The times are since exposure already.")] = False
    biomarker: Annotated[
        Texts, _column("What was measured, in one column or A,B. Default: titre_type.")
    ] = None
    value: Annotated[Text, _column("Results, such as 40, <10 or 1:40. Default: value.")] = None
    wide: Annotated[Texts, option("A wide file's columns of results.", "A,B")] = None
    exposures: Annotated[
        Path | None, option("A second table, of exposures and covariates.", "FILE")
    ] = None
    exposure_id: Annotated[Text, _column("Its ids, if not named as in --id.")] = None
    exposure_sheet: Annotated[Text, option("Its sheet, here or in that file.", "NAME")] = None


@dataclass(frozen=True)
class Assay(Group):
    """Results and limits"""

    codes: Annotated[
        Texts, option("A lab's code, as in ND=skip or '5=<40'. Repeat it.", "CODE=MEANING")
    ] = None
    lower_limit: Annotated[Texts, option(_LIMIT, "LIMIT")] = None
    upper_limit: Annotated[Texts, option(_LIMIT, "LIMIT")] = None
    dilution: Annotated[
        Texts,
        option(
            "With 2, a titre of 40 means 40 up to 80. Like a limit, none, or auto (default).",
            "FOLD",
        ),
    ] = None
    censoring: Annotated[Text, _column("Each result's status: left, none or right.")] = None
    censoring_codes: Annotated[
        Texts, option("What a status means, as in 1=left. Repeat it.", "CODE=STATUS")
    ] = None
    lower_bound: Annotated[Text, _column("The lower end of each result.")] = None
    upper_bound: Annotated[Text, _column("The upper end of each result.")] = None
    scale: Annotated[Text, option("natural (default), or log10, ln or log2.", "SCALE")] = None
    duplicates: Annotated[
        Text, option("keep or drop results that repeat another exactly.", "USE")
    ] = None


@dataclass(frozen=True)
class FileFormat(Group):
    """Where the file is ambiguous"""

    sheet: Annotated[Text, option("A workbook's sheet.", "NAME")] = None
    hidden_rows: Annotated[Text, option("read or skip a sheet's hidden rows.", "USE")] = None
    date_format: Annotated[Text, option("How dates are written: %d/%m/%Y.", "FORMAT")] = None
    decimal: Annotated[Text, option("The decimal mark: . or ,", "MARK")] = None
    encoding: Annotated[Text, option("Such as cp1252. Default: utf-8.", "NAME")] = None
    confirm: Annotated[
        Texts, option("Checks whose suspicion is unfounded, as their errors name them.", "A,B")
    ] = None


@dataclass(frozen=True)
class KineticsModel(Group):
    """Model"""

    formula: Annotated[Text, _FORMULA] = None
    curve: Annotated[
        Text, option("The waning: two_slopes (default), one_slope or power_law.", "SHAPE")
    ] = None
    noise: Annotated[Text, option("normal (default), or student_t for outliers.", "FAMILY")] = None
    noise_by_biomarker: Annotated[
        Switch, option("A noise SD for each biomarker. Default: auto.")
    ] = None
    covariates_by_biomarker: Annotated[
        Switch, option("Give each biomarker its own covariate effects. Default: auto.")
    ] = None
    biomarker_correlation: Annotated[
        Text, option("Of a person's effects: auto (default), perfect or fitted.", "KIND")
    ] = None
    pre_exposure: Annotated[
        Text, option("Samples from before exposure: auto (default), refuse or baseline.", "USE")
    ] = None
    defaults: Annotated[
        Text, option("auto (default) lets the data decide such options. r gives R's.", "KIND")
    ] = None
    covariate_parameters: Annotated[
        Texts,
        option(
            "What covariates act on: all (default), or some of baseline, time_to_peak, boost_rate "
            "and the waning's parameters. Those are waning_duration, early_waning_rate and "
            "late_waning_rate; or waning_rate; or waning_exponent and waning_scale.",
            "A,B",
        ),
    ] = None
    participant_parameters: Annotated[
        Texts,
        option("What varies between people: all, none or some. Default: all but the times.", "A,B"),
    ] = None
    priors: Annotated[
        Texts,
        option(
            "auto (default), standard for R's, or adaptive for weak ones that suit the assay and "
            "the follow-up. Or as in "
            "baseline=6,2 (mean, SD), baseline.IgA=2,1, time_to_peak.mean=14, "
            "participant_sd.baseline=1.5 or observation_sd=0.5. With --events, also as in "
            "log_hazard_ratio_per_doubling=0,0.5. Repeat it.",
            "NAME=VALUE",
        ),
    ] = None
    biomarker_order: Annotated[Texts, option("Default: as they first appear.", "A,B")] = None
    reference_value: Annotated[
        float | None, option("The titre that is 0 in log2 units. Default: 1.", "TITRE")
    ] = None


@dataclass(frozen=True)
class EventTime(Group):
    """Events"""

    time: Annotated[Text, _column("The time of the event or of censoring. Default: time.")] = None


@dataclass(frozen=True)
class EventFile(Group):
    """Events"""

    events: Annotated[
        Path | None, option("Infections, a row a person, to fit with the titres.", "FILE")
    ] = None
    event_sheet: Annotated[Text, option("Their sheet, here or in that file.", "NAME")] = None
    event_id: Annotated[Text, _column("Their ids, if not named as in --id.")] = None
    event_time: Annotated[
        Text, _column("The date, or day since exposure, of infection or censoring. Default: time.")
    ] = None
    event_time_unit: Annotated[Text, option("Of their numeric times. Default: days.", "UNIT")] = (
        None
    )
    event_date_format: Annotated[Text, option("If not as in --date-format.", "FORMAT")] = None


@dataclass(frozen=True)
class Events(Group):
    """Events"""

    event: Annotated[Text, _column("Whether it happened: 0/1 or yes/no. Default: event.")] = None
    time_upper: Annotated[Text, _column("The end of the window in which it happened.")] = None
    entry: Annotated[Text, _column("The start of each person's time at risk.")] = None
    origin: Annotated[Text, _column("For dates, when time starts. Or give one date.")] = None
    event_value: Annotated[Texts, option("The event's codes, in other codings.", "A,B")] = None
    censored_value: Annotated[Texts, option("The codes that mean censoring.", "A,B")] = None


@dataclass(frozen=True)
class SurvivalModel(Group):
    """Model"""

    formula: Annotated[Text, _FORMULA] = None
    breaks: Annotated[
        Texts,
        option("Times at which the baseline hazard may change, or none. Default: auto.", "A,B"),
    ] = None
    priors: Annotated[
        Texts,
        option(
            "As in log_hazard_ratio=0,10 (mean, SD), log_baseline_hazard.sd=10 or "
            "by_column.arm=vaccine=0,0.35. Repeat it.",
            "NAME=VALUE",
        ),
    ] = None


@dataclass(frozen=True)
class HazardModel(Group):
    """Protection, with --events"""

    correlate: Annotated[
        Text, option("The biomarker whose titre acts on the hazard, if there are several.", "NAME")
    ] = None
    hazard_formula: Annotated[
        Text, option("Covariates that act on the hazard directly. Default: none.", "FORMULA")
    ] = None
    clock: Annotated[
        Text, option("The baseline hazard's: calendar (default with dates) or exposure.", "CLOCK")
    ] = None
    breaks: Annotated[
        Texts, option("Dates or days at which it may change, or none. Default: auto.", "A,B")
    ] = None


@dataclass(frozen=True)
class Sampler(Group):
    """Sampler"""

    seed: Annotated[Count, option("Repeats a fit. Default: chosen, and reported.", "N")] = None
    chains: Annotated[Count, option("Default: 4.", "N")] = None
    parallel_chains: Annotated[Count, option("Default: one on each core.", "N")] = None
    iter_warmup: Annotated[Count, option("Each chain's warm-up. Default: 250.", "N")] = None
    iter_sampling: Annotated[Count, option("Its draws. Default: until converged.", "N")] = None
    adapt_delta: Annotated[
        float | None, option("The acceptance rate. Default: raised as needed.", "RATE")
    ] = None
    max_treedepth: Annotated[Count, option("Default: 10.", "N")] = None
    algorithm: Annotated[Text, option("hmc or nuts. Default: the faster.", "NAME")] = None
    backend: Annotated[Text, option("embedded or cmdstan. Default: embedded.", "NAME")] = None
    checkpoint: Annotated[
        Path | None, option("Resumes an interrupted fit. Default: among the results.", "FILE")
    ] = None
    quiet: Annotated[bool, option("Show no progress.")] = False


@dataclass(frozen=True)
class Contents(Group):
    """Report"""

    title: Annotated[Text, option("The report's heading.", "TEXT")] = None
    threshold: Annotated[
        Texts,
        option("Kinetics: add the time and share above a titre, or BIOMARKER=TITRE.", "TITRE"),
    ] = None
    participant_ids: Annotated[
        bool, option("Kinetics: add each participant's results, under their id.")
    ] = False
    horizon: Annotated[
        float | None, option("Survival: the restricted mean's end. Default: follow-up's.", "TIME")
    ] = None
    reference_titre: Annotated[float | None, _REFERENCE] = None


@dataclass(frozen=True)
class Predicting(Group):
    """Prediction"""

    times: Annotated[
        Texts, option("As in 28,180, or FROM:TO, or FROM:TO:STEP. Kinetics: 0:150.", "TIMES")
    ] = None
    type: Annotated[
        Text,
        option(
            "Kinetics: population (default), individual or new. Survival: survival (default), "
            "cumulative_incidence, hazard or cumulative_hazard. Protection: those of kinetics, "
            "protection, average_protection or risk.",
            "TYPE",
        ),
    ] = None
    newdata: Annotated[Path | None, option("Covariate profiles, one a row.", "FILE")] = None
    participants: Annotated[Texts, option("With --type individual or risk, their ids.", "A,B")] = (
        None
    )
    biomarkers: Annotated[Texts, option("Default: all.", "A,B")] = None
    scale: Annotated[Text, option("response (default), or model for log2 units.", "SCALE")] = None
    include_observation_noise: Annotated[
        bool, option("Predict measurements, and not the latent curve.")
    ] = False
    start: Annotated[
        float | None, option("Survival or risk: for those free of the event then.", "TIME")
    ] = None
    window: Annotated[float | None, option("Risk: its length. Default: 90.", "DAYS")] = None
    reference_titre: Annotated[float | None, _REFERENCE] = None
    against: Annotated[
        Texts, option("Protection: compare with a group, as in arm=placebo.", "COLUMN=VALUE")
    ] = None
    probs: Annotated[Texts, option("The interval's ends. Default: 0.025,0.975.", "A,B")] = None
    no_summary: Annotated[bool, option("Give a row for each draw.")] = False
    ndraws: Annotated[Count, option("Use only this many draws.", "N")] = None
    max_rows: Annotated[Count, option("Allow a longer table of draws.", "N")] = None
    seed: Annotated[Count, option("Repeats new individuals and noise.", "N")] = None


@dataclass(frozen=True)
class Comparing(Group):
    """Cross-validation"""

    unit: Annotated[
        Text, option("What is left out: participant (default) or measurement.", "UNIT")
    ] = None
    folds: Annotated[Count, option("Refit each model this many times. It needs Stan.", "N")] = None
    ndraws: Annotated[Count, option("Use about this many draws.", "N")] = None
    seed: Annotated[Count, option("Sets the folds and the integration. Default: 1.", "N")] = None
    backend: Annotated[Text, option("embedded or cmdstan. Default: embedded.", "NAME")] = None
    checkpoint: Annotated[
        Path | None, option("Resumes an interrupted fit. Default: among the results.", "FILE")
    ] = None
    quiet: Annotated[bool, option("Show no progress.")] = False


# The options for `prepare_protection_data` whose own names are taken by those for the titres.
BESIDE_TITRES = {
    "biomarker": "correlate",
    "date_format": "event_date_format",
    "formula": "hazard_formula",
    "id": "event_id",
    "sheet": "event_sheet",
    "time": "event_time",
    "time_unit": "event_time_unit",
}


def flag(name: str) -> str:
    """Spell a Python argument as its option."""
    return f"--{name.replace('_', '-')}"


def option_names() -> set[str]:
    """Return the Python name of every option in a group."""
    return {field.name for group in Group.__subclasses__() for field in fields(group)}
