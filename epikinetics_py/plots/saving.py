"""Write plots to files that are whole or absent, under names that are safe anywhere."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.backends.registry import backend_registry

from epikinetics_py.files import WRITER, writing
from epikinetics_py.plots.library import p9

_LONGEST_STEM = 100
_WINDOWS_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
# Journals ask for TrueType, where Matplotlib's default is Type 3.
_FONTS: Any = {"pdf.fonttype": 42}


def file_stems(labels: Iterable[str], fallback: str) -> list[str]:
    """Turn labels into file names that differ even where case is ignored.

    Examples
    --------
    >>> file_stems(["../a b", "A/B", "?"], "participant")
    ['a_b', 'A_B-1', 'participant']
    """
    stems = [_safe(label) or fallback for label in labels]
    taken, repeats = {stem.lower() for stem in stems}, dict[str, int]()
    for at, stem in enumerate(stems):
        key = stem.lower()
        if key not in repeats:
            repeats[key] = 0
            continue
        while stems[at].lower() in taken:
            repeats[key] += 1
            stems[at] = f"{stem}-{repeats[key]}"
        taken.add(stems[at].lower())
    return stems


def save_plot(plot: p9.ggplot, path: Path, *, dpi: float, overwrite: bool) -> None:
    """Write one plot at its own size, in the format that the path's suffix names."""
    with writing(path, overwrite=overwrite) as temporary:
        _render(plot, temporary, path.suffix.removeprefix("."), dpi)


def save_pages(plots: Iterable[p9.ggplot], path: Path, *, dpi: float, overwrite: bool) -> None:
    """Write a PDF with one plot a page."""
    with (
        writing(path, overwrite=overwrite) as temporary,
        mpl.rc_context(_FONTS),  # The fonts are written as the file closes.
        PdfPages(temporary) as pages,
    ):
        for plot in plots:
            _render(plot, pages, "pdf", dpi)


def _render(plot: p9.ggplot, target: Path | PdfPages, kind: str, dpi: float) -> None:
    options: dict[str, Any] = {"format": kind, "dpi": dpi, "metadata": {"Creator": WRITER}}
    with _use_headless_backend(), mpl.rc_context(_FONTS):
        plot.save(target, verbose=False, **options)  # type: ignore[arg-type]


@contextmanager
def _use_headless_backend() -> Iterator[None]:
    """plotnine draws through pyplot, which under a GUI backend creates a window for each figure."""
    from matplotlib import pyplot

    backend, gui_framework = backend_registry.resolve_backend(pyplot.get_backend())
    if gui_framework is None:
        yield
        return
    pyplot.switch_backend("agg")
    try:
        yield
    finally:
        pyplot.switch_backend(backend)


def _safe(label: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9._-]+", "_", label).strip("._")[:_LONGEST_STEM].rstrip("._")
    return _WINDOWS_DEVICE.sub(r"\1_", stem)
