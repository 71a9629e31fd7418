"""Assemble a fit's sections into one page, and write their tables and plots beside it."""

import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from operator import attrgetter
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from epikinetics_py.cli.csv_tables import write_csv
from epikinetics_py.cli.output import PLOTS, REPORT, TABLES
from epikinetics_py.cli.provenance import append_checksum
from epikinetics_py.cli.report import (
    answers,
    any_model,
    checks,
    kinetics,
    kinetics_methods,
    protection,
    survival,
)
from epikinetics_py.cli.report.blocks import (
    ALERT,
    Blocks,
    Estimate,
    Export,
    Figure,
    Table,
    Text,
    rewrite_block,
)
from epikinetics_py.cli.report.disclosure import build_date_mask
from epikinetics_py.cli.report.request import Request
from epikinetics_py.errors import InputError, warn
from epikinetics_py.loading import AnyFit
from epikinetics_py.messages import ArgumentFormatter, Message, format_message
from epikinetics_py.plots.saving import save_plot

MOST_ROWS = 200  # Of a table in the page.
_DPI = 200


@dataclass(frozen=True)
class Section:
    """A heading, and a function of the fit and the request. One that yields nothing is left out.

    A section that has ``results`` starts with the fit's ``caveat``, if there is one.
    """

    title: str
    blocks: Callable[[Any, Request], Blocks]
    results: bool = True
    caveat: Callable[[Any], str | None] = attrgetter("caveat")

    @property
    def anchor(self) -> str:
        return re.sub(r"\W+", "-", self.title.lower())


@dataclass(frozen=True)
class Outline:
    """A model's report: its default title, the line under that, and its sections in order."""

    title: str
    headline: Callable[[Any], str]
    sections: Sequence[Section]


_VERDICT = Section("Convergence", any_model.verdict, results=False)
_CHECKS = Section("Model checks", checks.model_checks)
_REPRODUCTION = Section("Reproducing this report", any_model.reproduction, results=False)
_TITRES = Section("Data and censoring", kinetics.data, results=False)
_KINETICS = (
    Section("Curves", kinetics.curves),
    Section("Peak and half-life", kinetics.peak_and_half_life),
    Section("Covariate effects", kinetics.covariate_effects),
    Section("Differences between biomarkers", kinetics.between_biomarkers),
    Section("Time above the threshold", answers.durability),
    Section("Share above the threshold", answers.shares),
    Section("Contrasts", answers.contrasts),
    Section("The cohort on the calendar", answers.calendar),
    Section("Participants", kinetics.participants),
)

OUTLINES = {
    "kinetics": Outline(
        "Antibody kinetics",
        kinetics.headline,
        [
            _VERDICT,
            _TITRES,
            *_KINETICS,
            _CHECKS,
            Section("Methods", kinetics_methods.methods),
            _REPRODUCTION,
        ],
    ),
    "protection": Outline(
        "Antibody kinetics and protection",
        protection.headline,
        [
            _VERDICT,
            _TITRES,
            Section("Infections", protection.data, results=False),
            Section("Protection", protection.protection, caveat=protection.caveat),
            *_KINETICS,
            _CHECKS,
            Section("Methods", protection.methods, caveat=protection.caveat),
            _REPRODUCTION,
        ],
    ),
    "survival": Outline(
        "Survival analysis",
        survival.headline,
        [
            _VERDICT,
            Section("Data and censoring", survival.data, results=False),
            Section("Survival", survival.curves),
            Section("Hazard ratios", survival.hazard_ratios),
            _CHECKS,
            Section("Methods", survival.methods),
            _REPRODUCTION,
        ],
    ),
}


def write_report(
    fit: AnyFit, request: Request, folder: Path, formatter: ArgumentFormatter
) -> list[str]:
    """Write the page, and its tables and plots, in an empty folder.

    ``formatter`` spells the arguments that advice names. Return what a terminal should show: the
    tables that are announced, and then the alerts.
    """
    outline, mask_dates = OUTLINES[fit.model], build_date_mask(fit, request)

    def rewrite(text: str) -> str:
        return mask_dates(format_message(text, formatter))

    for name in (TABLES, PLOTS):
        (folder / name).mkdir()
    sections, answers, alerts = [], [], {}
    for section in outline.sections:
        caveat = section.caveat(fit) if section.results else None
        caveat = caveat and rewrite(caveat)
        blocks = []
        for generated in _generate_blocks(section, fit, request, folder):
            if isinstance(block := rewrite_block(generated, rewrite), Export):
                write_csv(block.data, folder / TABLES / f"{block.name}.csv", caveat)
            else:
                blocks.append(block)
        if blocks:
            blocks = [Text(caveat, "caveat"), *blocks] if caveat else blocks
            sections.append({"title": section.title, "anchor": section.anchor, "blocks": blocks})
            answers += [b.as_text() for b in blocks if isinstance(b, Table) and b.announced]
            if raised := [b.text for b in blocks if isinstance(b, Text) and b.style == ALERT]:
                alerts[section] = raised

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests["estimate"] = lambda cell: isinstance(cell, Estimate)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["png"] = lambda figure: b64encode(
        _image(figure, folder).read_bytes()
    ).decode()
    template, style = (
        files(__package__).joinpath(name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css")
    )
    page = environment.from_string(template).render(
        title=request.title or outline.title,
        headline=outline.headline(fit),
        sections=sections,
        alerts=alerts,
        style=style,
        most_rows=MOST_ROWS,
    )
    (folder / REPORT).write_bytes(append_checksum(page))
    return answers + [text for raised in alerts.values() for text in raised]


def _generate_blocks(section: Section, fit: AnyFit, request: Request, folder: Path) -> Blocks:
    """Yield a section's blocks, and write its plots.

    A table or plot that passes a limit of size gives way to a note, and the rest goes on.
    """
    try:
        for block in section.blocks(fit, request):
            yield _drawn(block, section, folder) if isinstance(block, Figure) else block
    except InputError as error:
        yield _omission(f"Part of the section {section.title!r}", error)


def _drawn(figure: Figure, section: Section, folder: Path) -> Figure | Text:
    try:
        save_plot(figure.draw(), _image(figure, folder), dpi=_DPI, overwrite=False)
    except InputError as error:
        return _omission(f"A plot in the section {section.title!r}", error)
    return figure


def _image(figure: Figure, folder: Path) -> Path:
    return folder / PLOTS / f"{figure.name}.png"


def _omission(what: str, error: InputError) -> Text:
    message = Message("{what} is left out. {error}", what=what, error=error.message)
    warn(message)
    return Text(message, "note")
