"""The theme, colours, panels and legends that all plots share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from mizani.palettes import hue_pal

from epikinetics_py.errors import InputError
from epikinetics_py.messages import Wording
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.text import characters, plain

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "#595959"
MAX_PANELS = 200

_TITLE, _TEXT, _SMALL = 11, 9, 8  # Points.
_WIDTH, _LONGEST_SIDE = 7.2, 25  # Inches: two journal columns, and the most that plotnine saves.
_MARGINS = 1.0  # Inches of the width that the y axis and the margins take.


@dataclass(frozen=True)
class Notes:
    """The words around a plot. Each is drawn as plain text."""

    x: str
    y: str
    title: str = ""
    subtitle: str = ""
    caption: str = ""


@dataclass(frozen=True)
class Page:
    """A figure's size in inches, and its number of columns of panels."""

    width: float = _WIDTH
    height: float = 4.8
    columns: int = 1

    @classmethod
    def for_panels(
        cls,
        titles: Sequence[str],
        *,
        keys: Sequence[str] = (),
        row_of: int = 1,
        size: tuple[float, float] | None = None,
    ) -> "Page":
        """Lay out titled panels, keeping each run of ``row_of`` side by side if it is short.

        Unless ``size`` is given, the figure grows with the panels, with their titles and with the
        legend's ``keys``, so that none of them squeezes the rest.
        """
        count = len(titles)
        if count > MAX_PANELS:
            raise InputError(
                "The plot would have {count:,} panels, and the limit is {max_panels}. Choose "
                "fewer participants or profiles{separately}.",
                count=count,
                max_panels=MAX_PANELS,
                separately=Wording(", or use save_individual_plots for a plot each", ""),
            )
        columns = count if count <= 3 else math.ceil(math.sqrt(count))
        if 1 < row_of <= 6 and count > row_of:
            columns = row_of * max(1, round(math.sqrt(count) / row_of))
        if size is not None:
            return cls(*size, columns)
        page = cls(min(max(_WIDTH, _MARGINS + 1.5 * columns), _LONGEST_SIDE), columns=columns)
        rows = math.ceil(count / columns)
        extra_lines: float = rows * max(page.panel_title(title).count("\n") for title in titles)
        extra_lines += 1.3 * max(0, _legend_layout(keys, page)[1] - 1)
        height = max(page.height if columns < 3 else 4.0, 1.8 + 1.8 * rows) + 0.16 * extra_lines
        return replace(page, height=min(height, _LONGEST_SIDE))

    @property
    def panel_width(self) -> float:
        """About how wide a panel is, in inches."""
        return (self.width - _MARGINS) / self.columns - 0.15

    def panel_title(self, title: str) -> str:
        """Return a title as plain text, wrapped to a panel's width."""
        return plain(title, characters(self.panel_width, _TEXT))


def palette(labels: Sequence[str]) -> dict[str, str]:
    """Give each label a colour by its position. Pass them all, so that subsets keep theirs."""
    if len(labels) <= len(PALETTE):
        return dict(zip(labels, PALETTE, strict=False))
    # Neighbours in hue alternate between a light and a dark shade, which keeps them apart.
    shades = [hue_pal(h=(250, 610), c=95, l=light)(len(labels)) for light in (66, 42)]
    return {label: str(shades[at % 2][at]) for at, label in enumerate(labels)}


def colour_scales(
    colours: dict[str, str], shown: Sequence[str], page: Page, **keys: Any
) -> list[Any]:
    """Return colour and fill scales that share one legend of the ``shown`` labels.

    ``keys`` are aesthetics to fix in the legend, such as ``alpha=1`` for faint layers.
    """
    options: dict[str, Any] = {"values": colours, "limits": list(shown), "name": " "}
    options["labels"], guide = legend(shown, page, order=1, override_aes=keys)
    return [
        p9.scale_color_manual(**options),
        p9.scale_fill_manual(**options),
        p9.guides(color=guide, fill=legend(shown, page, order=1)[1]),
    ]


def legend(labels: Sequence[str], page: Page, **options: Any) -> tuple[list[str], Any]:
    """Return labels as plain text, and a guide that wraps them into rows that fit the page."""
    texts, rows = _legend_layout(labels, page)
    return texts, p9.guide_legend(ncol=math.ceil(len(texts) / rows), byrow=True, **options)


def _legend_layout(labels: Sequence[str], page: Page) -> tuple[list[str], int]:
    room, key = characters(page.width - _MARGINS, _TEXT), 6
    texts = [plain(label, room - key) for label in labels]
    if sum(len(text) + key for text in texts) <= room:
        return texts, 1
    longest = max(len(line) for text in texts for line in text.splitlines())
    return texts, math.ceil(len(texts) / max(1, room // (longest + key)))


def facets(page: Page) -> Any:
    """Split a plot by the column ``panel``, whose values are the panels' titles."""
    titles: Any = p9.labeller(panel=page.panel_title)
    return p9.facet_wrap("panel", ncol=page.columns, labeller=titles)


def finishing(notes: Notes, page: Page) -> list[Any]:
    """Return the labels and theme that complete a plot."""
    room = page.width - _MARGINS
    labels = p9.labs(
        x=plain(notes.x),
        y=plain(notes.y),
        title=plain(notes.title, characters(room, 1.15 * _TITLE)),  # Bold is wider.
        subtitle=plain(notes.subtitle, characters(room, _TEXT)),
        caption=plain(notes.caption, characters(room, _SMALL)),
    )
    return [labels, theme(page)]


def theme(page: Page) -> Any:
    """Return a light theme with the legend underneath, legible at the page's printed size."""
    # DejaVu Sans ships with Matplotlib, so text takes the same room on every machine.
    return p9.theme_bw(base_size=_TEXT + 1, base_family="DejaVu Sans") + p9.theme(
        figure_size=(page.width, page.height),
        dpi=150,
        axis_text=p9.element_text(size=_SMALL + 0.5, color="#333333"),
        axis_ticks=p9.element_line(color=GREY, size=0.5),
        axis_ticks_minor=p9.element_blank(),
        panel_border=p9.element_rect(color="#8C8C8C", size=0.6),
        panel_grid_major=p9.element_line(color="#EDEDED", size=0.5),
        panel_grid_minor=p9.element_blank(),
        panel_spacing_x=0.2 / page.width,  # Room for a label at the very end of an axis.
        panel_spacing_y=0.1 / page.width,
        strip_background=p9.element_rect(fill="#F2F2F2", color="#8C8C8C", size=0.6),
        strip_text=p9.element_text(size=_TEXT, linespacing=1.15),
        legend_position="bottom",
        legend_box="vertical",
        legend_box_just="center",
        legend_title=p9.element_blank(),
        legend_text=p9.element_text(size=_TEXT),
        legend_key=p9.element_blank(),
        legend_key_height=12,
        legend_key_width=20,
        legend_key_spacing_x=10,
        legend_spacing=3,
        legend_box_spacing=0.08 / page.width,
        plot_margin=0.1 / page.width,
        plot_margin_right=0.2 / page.width,
        plot_title=p9.element_text(size=_TITLE, weight="bold", ha="left", ma="left"),
        plot_subtitle=p9.element_text(size=_TEXT, ha="left", ma="left", linespacing=1.25),
        plot_caption=p9.element_text(size=_SMALL, ha="left", ma="left", linespacing=1.25),
    )
