"""Write the report of a fit, for Python and for the command line."""

from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory

from epikinetics_py.checks import check_flag
from epikinetics_py.cli.output import PLOTS, REPORT, TABLES, Output
from epikinetics_py.cli.provenance import write_named_output
from epikinetics_py.cli.report.request import Request
from epikinetics_py.errors import InputError
from epikinetics_py.files import PathLike, as_path
from epikinetics_py.kinetics.answers.thresholds import Threshold
from epikinetics_py.loading import AnyFit
from epikinetics_py.messages import PYTHON, ArgumentFormatter


def save_report(
    fit: AnyFit,
    path: PathLike,
    *,
    title: str | None = None,
    threshold: Threshold | None = None,
    participant_ids: bool = False,
    horizon: float | None = None,
    reference_titre: float | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the HTML report of any fit, as ``epikinetics report`` does. It needs no Stan.

    Parameters
    ----------
    fit
        The result of `fit_epikinetics`, `fit_survival` or `fit_protection`.
    path
        A file that ends in ``.html``, for the page alone. Anything else is a folder, which gets
        ``report.html``, its tables as CSV and its plots as PNG.
    title
        The page's heading.
    threshold
        A titre, or one for each of some biomarkers. It adds the time and the share above that.
    participant_ids
        Add each participant's results, under their id, and keep dates that may be one person's.
    horizon
        For survival, where the restricted mean ends, in the data's unit of time. By default, at the
        end of follow-up.
    reference_titre
        For a joint fit, as in `protection_curve`.
    overwrite
        Replace a report that is there already. A file that this package did not write, or that
        has been edited since, is never replaced.

    Returns
    -------
    pathlib.Path
        The page.

    Examples
    --------
    >>> save_report(fit, "report.html", threshold=40)  # doctest: +SKIP
    """
    if not isinstance(fit, AnyFit):
        raise InputError(
            "Expected a fit, not {type_name}. Make one with fit_epikinetics, fit_survival or "
            "fit_protection, or open one with load_fit.",
            type_name=type(fit).__name__,
        )
    request = Request(
        title=title,
        threshold=threshold,
        participant_ids=check_flag(participant_ids, "participant_ids"),
        horizon=horizon,
        reference_titre=reference_titre,
    ).checked(fit.prepared)
    page, _ = publish_report(
        fit, request, as_path(path), check_flag(overwrite, "overwrite"), PYTHON
    )
    return page


def publish_report(
    fit: AnyFit, request: Request, path: Path, overwrite: bool, formatter: ArgumentFormatter
) -> tuple[Path, list[str]]:
    """Write a page alone or a folder, and return the page and what a terminal should show."""
    from epikinetics_py.cli.report.page import write_report

    if path.suffix.lower() in (".html", ".htm"):
        with write_named_output(path, overwrite=overwrite) as page, TemporaryDirectory() as scratch:
            shown = write_report(fit, request, Path(scratch), formatter)
            copyfile(Path(scratch, REPORT), page)
        return path, shown
    output = Output(path.expanduser(), (REPORT, TABLES, PLOTS), overwrite)
    output.check()
    with output.writing() as folder:
        return path / REPORT, write_report(fit, request, folder, formatter)
