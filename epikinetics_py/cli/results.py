"""Write out a fit, its report, its predictions or a comparison, and say what was written."""

import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import typer

import epikinetics_py as ek
from epikinetics_py.checks import check_choice
from epikinetics_py.cli.csv_tables import as_csv, write_csv
from epikinetics_py.cli.messages import COMMAND_LINE, for_command_line, reworded_facts
from epikinetics_py.cli.option_values import arguments
from epikinetics_py.cli.options import Comparing, FileFormat, Predicting, flag
from epikinetics_py.cli.output import PLOTS, REPORT, TABLES, Output
from epikinetics_py.cli.provenance import write_named_output
from epikinetics_py.cli.reading import read_profiles
from epikinetics_py.cli.report.request import COMMAND, Request
from epikinetics_py.cli.report.saving import publish_report
from epikinetics_py.cli.running import Exit
from epikinetics_py.engine.progress import say
from epikinetics_py.errors import InputError
from epikinetics_py.fields import as_text
from epikinetics_py.loading import FIT, AnyFit, fit_file
from epikinetics_py.messages import Argument
from epikinetics_py.signals import defer_signals

_IMAGES = (".png", ".pdf", ".svg")
_DPI = 300
_OF_CURVES = ("population", "individual", "participant", "new")
_OF_JOINT_FITS: dict[str, Callable[..., Any]] = {
    "protection": ek.protection_over_time,
    "average_protection": partial(ek.protection_over_time, type="average"),
    "risk": ek.infection_risk,
}


def output_for_fit(folder: Path, force: bool) -> Output:
    """Return the place for a new fit's results, having checked that they can go there."""
    output = Output(folder.expanduser(), (FIT, REPORT, TABLES, PLOTS), force)
    output.check()
    return output


def deliver_fit(
    fit: AnyFit, command: str, request: Request, output: Output, *, quiet: bool = False
) -> None:
    """Save a new fit with its report, tables and plots, and print its summary."""
    run = {**fit.posterior.run, COMMAND: command}
    fit = replace(fit, posterior=replace(fit.posterior, run=run))
    is_published = False
    try:
        from epikinetics_py.cli.report.page import write_report

        say("Writing the report.", quiet=quiet)
        with output.stage() as staging:
            fit.save(staging / FIT)
            shown = write_report(fit, request, staging, COMMAND_LINE)
            with defer_signals():
                output.publish(staging)
                is_published = True
    except BaseException:
        if not is_published:
            _keep_fit(fit, output)
        raise
    print(_printed(fit.summary()), end="\n\n")
    print(
        ek.diagnose_epikinetics(fit, quiet=True).verdict if fit.converged else fit.caveat,
        end="\n\n",
    )
    print(
        *shown,
        f"Open {output.folder / REPORT}. Beside it are {FIT}, {TABLES}/ and {PLOTS}/.",
        sep="\n",
    )
    exit_unless_converged(fit)


def _keep_fit(fit: AnyFit, output: Output) -> None:
    """Sampling may have taken an hour, so nothing that stops the report may cost the fit."""
    outcome = "Neither the report nor the fit could be saved."
    with defer_signals():
        try:
            with output.keeping_fit() as kept:
                fit.save(kept, overwrite=True)
            outcome = (
                f"The report was not written, but the fit is saved as {kept}. "
                "`epikinetics report` makes a report from it."
            )
        finally:
            with suppress(OSError):  # The terminal may have been closed.
                say(outcome)


def deliver_report(fit: AnyFit, request: Request, out: Path, force: bool) -> None:
    """Write a report with its tables and plots in a folder, or alone if ``out`` is a page."""
    page, shown = publish_report(fit, request, out, force, COMMAND_LINE)
    beside = "" if page == out else f" Beside it are {TABLES}/ and {PLOTS}/."
    print(*shown, f"Open {page}.{beside}", sep="\n")
    exit_unless_converged(fit)


def deliver_prediction(
    fit: AnyFit,
    asked: Predicting,
    form: FileFormat,
    out: Path | None,
    plot: Path | None,
    force: bool,
) -> None:
    """Write predictions as CSV, to a file or else to standard output, and perhaps plot them."""
    options = arguments(asked)
    predict: Callable[..., Any] = fit.predict
    subject = f"a {fit.model} fit"
    if isinstance(fit, ek.ProtectionFit):
        kind = check_choice(asked.type or _OF_CURVES[0], "type", [*_OF_CURVES, *_OF_JOINT_FITS])
        subject = f"--type {kind}"
        if kind in _OF_JOINT_FITS:
            predict = partial(_OF_JOINT_FITS[options.pop("type")], fit)
    for name in options:
        if name not in inspect.signature(predict).parameters:
            raise InputError(
                "{argument} does not apply to {subject}. Leave it out.",
                argument=Argument(name),
                subject=subject,
            )
    if asked.newdata:
        options["newdata"] = read_profiles(asked.newdata, fit.prepared.design, form)
    elif unused := list(form.given()):
        raise InputError(
            "{unused} describes --newdata, which is not given.", unused=flag(unused[0])
        )
    _check_suffix("--out", out, ".csv")
    _check_suffix("--plot", plot, *_IMAGES)
    with ExitStack() as files:
        table, image = (
            p and files.enter_context(write_named_output(p, overwrite=force)) for p in (out, plot)
        )
        prediction = predict(**options)
        caveat = for_command_line(prediction.caveat or "")
        if image:
            from epikinetics_py.plots.saving import save_plot

            save_plot(prediction.plot(), image, dpi=_DPI, overwrite=True)
        if table:
            write_csv(prediction.data, table, caveat)
    if not out:
        sys.stdout.write(as_csv(prediction.data, caveat))
    for path in filter(None, (out, plot)):
        say(f"Wrote {path}.")
    exit_unless_converged(fit)


def deliver_comparison(saved: list[Path], asked: Comparing, out: Path | None, force: bool) -> None:
    """Rank saved fits, under the names that they were given by, and perhaps write the table."""
    if len({fit_file(path).resolve() for path in saved}) < max(len(saved), 2):
        raise InputError("Name two or more saved fits, each of them once.")
    _check_suffix("--out", out, ".csv")
    with write_named_output(out, overwrite=force) if out else nullcontext() as table:
        fits = {str(path): ek.load_fit(path) for path in saved}
        comparison = ek.compare(fits, **arguments(asked))
        if table:
            write_csv(comparison.data, table, for_command_line(comparison.caveat or ""))
    title, facts, *tables = comparison._display()
    print(as_text(title, reworded_facts(facts), *tables))
    if out:
        say(f"Wrote {out}.")
    if not all(result.converged for result in comparison.results.values()):
        raise typer.Exit(int(Exit.NOT_CONVERGED))


def _check_suffix(option: str, path: Path | None, *suffixes: str) -> None:
    if path and path.suffix.lower() not in suffixes:
        raise InputError(
            "{option} must end in {suffixes}, but is {path!r}.",
            option=option,
            suffixes=" or ".join(suffixes),
            path=str(path),
        )


def exit_unless_converged(fit: AnyFit) -> None:
    """Let a script tell that what was written comes from a fit that failed its checks."""
    fit.warn_if_unconverged()
    if not fit.converged:
        raise typer.Exit(int(Exit.NOT_CONVERGED))


def _printed(table: pd.DataFrame) -> str:
    formats = {"rhat": "{:.3f}".format, "ess_bulk": "{:.0f}".format, "ess_tail": "{:.0f}".format}
    shown = table.drop(columns=["mean", "sd"], errors="ignore")
    return shown.to_string(index=False, formatters=formats, float_format="{:.3g}".format)
