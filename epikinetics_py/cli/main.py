"""The ``epikinetics`` command. Each subcommand's docstring is its help."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import epikinetics_py as ek
from epikinetics_py.cli import options
from epikinetics_py.cli.option_values import arguments
from epikinetics_py.cli.output import new_folder
from epikinetics_py.cli.reading import read_events, read_titres, with_infections
from epikinetics_py.cli.report.request import Request
from epikinetics_py.cli.results import (
    deliver_comparison,
    deliver_fit,
    deliver_prediction,
    deliver_report,
    output_for_fit,
)
from epikinetics_py.cli.resuming import fit_with_checkpoint
from epikinetics_py.cli.running import command, shareable
from epikinetics_py.engine.backends.cmdstan_build import compile_program
from epikinetics_py.engine.sources import stan_directory
from epikinetics_py.loading import fit_file

app = typer.Typer(
    name="epikinetics",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["--help", "-h"]},
)

File = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV or xlsx file.")]
Saved = Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit, or its folder.")]
Folder = Annotated[
    Path | None, options.option("The folder for results. Default: for a.csv, a-results.", "DIR")
]
Force = Annotated[bool, typer.Option("--force", help="Replace results that are there already.")]

_DEMO = "epikinetics-demo"


def _show_version(asked: bool) -> None:
    if asked:
        print(f"epikinetics {ek.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Antibody kinetics, survival and protection, from a lab's file to a report.

    ```
    epikinetics demo
    epikinetics check titres.csv
    epikinetics fit titres.csv --out results
    ```

    Exit codes: 2 bad input, 3 the fit did not converge, 4 Stan failed.
    """


@app.command()
@command
def demo(
    out: Annotated[
        Path | None, options.option("The folder. Default: a new epikinetics-demo.", "DIR")
    ] = None,
    force: Force = False,
) -> None:
    """Fit a simulated cohort, print the summary, and write the plots and report.

    Each run gets a folder of its own: epikinetics-demo, epikinetics-demo-2 and so on.

    ```
    epikinetics demo
    epikinetics demo --out example --force
    ```
    """
    cohort = ek.simulate_cohort(seed=1)
    prepared = ek.prepare_data(
        cohort, "~ group", lower_limit="lower_limit", upper_limit="upper_limit"
    )
    request = Request(title="Antibody kinetics in a simulated cohort", threshold=160)
    with nullcontext(out or Path(_DEMO)) if out or force else new_folder(_DEMO) as folder:
        output = output_for_fit(folder, force)
        print(prepared, end="\n\n", flush=True)
        deliver_fit(ek.fit_epikinetics(prepared, seed=1), "epikinetics demo", request, output)


@app.command()
@command
def setup() -> None:
    """Prepare `--backend cmdstan`: install CmdStan if there is none, and compile every model.

    The default backend needs no set-up. The first fit with CmdStan does the same as this command,
    which is for doing it ahead of time or before going offline.

    ```
    epikinetics setup
    ```
    """
    for program in sorted(stan_directory().glob("*.stan")):
        version = compile_program(program.stem).toolchain.version
        print(f"The {program.stem} model is ready (CmdStan {version}).", flush=True)


@app.command()
@command
def check(
    file: File,
    columns: options.Columns,
    assay: options.Assay,
    form: options.FileFormat,
    model: options.KineticsModel,
    event_file: options.EventFile,
    outcome: options.Events,
    hazard: options.HazardModel,
) -> None:
    """Read titres and any infections, and account for every row, without fitting.

    It needs no Stan and writes nothing. `fit` takes the same options.

    ```
    epikinetics check titres.csv --lower-limit 40 --upper-limit 2560
    epikinetics check hi.xlsx --id subject --time sampled \\
        --exposure vaccinated --wide H1N1,H3N2 --codes ND=skip --dilution 2
    epikinetics check titres.csv --events infections.csv --correlate IgG
    ```
    """
    titres = read_titres(file, columns, assay, form, model)
    with_infections(titres, file, form, model, (event_file, outcome, hazard))
    print("The data can be fitted: give the same options to `epikinetics fit`.")


@app.command()
@command
def fit(
    file: File,
    columns: options.Columns,
    assay: options.Assay,
    form: options.FileFormat,
    model: options.KineticsModel,
    event_file: options.EventFile,
    outcome: options.Events,
    hazard: options.HazardModel,
    contents: options.Contents,
    sampler: options.Sampler,
    out: Folder = None,
    force: Force = False,
) -> None:
    """Fit antibody kinetics to a file of titres, and write the fit and its report.

    With `--events`, it fits infections too, and reports what titre goes with protection.

    ```
    epikinetics fit titres.csv --out results --lower-limit 40
    epikinetics fit titres.csv --events infections.csv --correlate IgG
    epikinetics fit hi.xlsx --out results --wide H1N1,H3N2 --dilution 2 \\
        --formula '~ vaccine + age' --threshold 40 --seed 1
    ```
    """
    output = output_for_fit(out or Path(f"{file.stem}-results"), force)
    titres, joint = read_titres(file, columns, assay, form, model), (event_file, outcome, hazard)
    prepared = with_infections(titres, file, form, model, joint)
    request = Request(**arguments(contents)).checked(prepared)
    groups = (columns, assay, form, model, *joint, contents, replace(sampler, checkpoint=None))
    with fit_with_checkpoint(prepared, sampler, output) as fitted:
        shown = shareable("fit", file, *groups, seed=fitted.seed)
        deliver_fit(fitted, shown, request, output, quiet=sampler.quiet)


@app.command()
@command
def survival(
    file: File,
    when: options.EventTime,
    outcome: options.Events,
    form: options.FileFormat,
    model: options.SurvivalModel,
    contents: options.Contents,
    sampler: options.Sampler,
    out: Folder = None,
    force: Force = False,
) -> None:
    """Fit proportional hazards to a file of event times, and write the fit and its report.

    ```
    epikinetics survival trial.csv --out results --formula '~ arm'
    epikinetics survival visits.xlsx --time last_negative \\
        --time-upper first_positive --origin dosed --breaks 90,180
    ```
    """
    output = output_for_fit(out or Path(f"{file.stem}-results"), force)
    prepared = read_events(file, when, outcome, form, model)
    request = Request(**arguments(contents)).checked(prepared)
    groups = (when, outcome, form, model, contents, replace(sampler, checkpoint=None))
    with fit_with_checkpoint(prepared, sampler, output) as fitted:
        shown = shareable("survival", file, *groups, seed=fitted.seed)
        deliver_fit(fitted, shown, request, output, quiet=sampler.quiet)


@app.command()
@command
def predict(
    saved: Saved,
    asked: options.Predicting,
    form: options.FileFormat,
    out: Annotated[
        Path | None, options.option("A CSV file. Default: standard output.", "FILE")
    ] = None,
    plot: Annotated[Path | None, options.option("Also plot, as png, pdf or svg.", "FILE")] = None,
    force: Force = False,
) -> None:
    """Predict curves from a saved fit, as a CSV table. It needs no Stan.

    ```
    epikinetics predict results --times 28,180
    epikinetics predict results/fit.nc --type new --times 0:364:7 \\
        --out new.csv --plot new.pdf
    epikinetics predict joint-results --type protection --times 28,180
    ```
    """
    deliver_prediction(ek.load_fit(saved), asked, form, out, plot, force)


@app.command()
@command
def report(
    saved: Saved,
    contents: options.Contents,
    out: Annotated[
        Path | None,
        options.option(
            "A folder, or an html file for the page alone. Default: beside FIT.", "PATH"
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Write the report of a saved fit, with its tables and plots. It needs no Stan.

    ```
    epikinetics report results --threshold 40 --force
    epikinetics report fit.nc --out summary.html --title 'Autumn campaign'
    ```
    """
    file = fit_file(saved)
    fitted = ek.load_fit(file)
    shown = shareable("report", file, contents)
    request = Request(**arguments(contents), command=shown).checked(fitted.prepared)
    deliver_report(fitted, request, out or file.parent, force)


@app.command()
@command
def compare(
    saved: Annotated[list[Path], typer.Argument(metavar="FIT...", help="Fits of the same data.")],
    asked: options.Comparing,
    out: Annotated[Path | None, options.option("Also write the table as CSV.", "FILE")] = None,
    force: Force = False,
) -> None:
    """Rank saved fits by how well they predict data that they have not seen.

    ```
    epikinetics compare results results-student-t
    epikinetics compare a/fit.nc b/fit.nc --folds 5 --out ranking.csv
    ```
    """
    deliver_comparison(saved, asked, out, force)
