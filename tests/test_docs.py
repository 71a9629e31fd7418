"""The manual's Python runs, its links resolve, and it lists every public name."""

import os
import re
import textwrap
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest

import epikinetics_py as ek

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "vignettes").glob("*.ipynb"))
FENCE = re.compile(r"^ *```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^ *```", re.MULTILINE | re.DOTALL)


def markdown(path):
    if path.suffix == ".ipynb":
        cells = nbformat.read(path, as_version=4).cells
        return "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return path.read_text(encoding="utf-8")


def python_blocks(page):
    """Return each block after as many blank lines as make a traceback point into the page."""
    text = markdown(page)
    return [
        "\n" * text.count("\n", 0, fence.start("code")) + textwrap.dedent(fence["code"])
        for fence in FENCE.finditer(text)
        if fence["language"] == "python"
    ]


def anchors(page):
    headings = re.findall(r"^#+ +(.+)", FENCE.sub("", markdown(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", text.strip().lower()).replace(" ", "-") for text in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", markdown(page)))
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", prose):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (
            url.fragment and target.suffix == ".md" and url.fragment not in anchors(target)
        ):
            broken.append(link)
    return broken


@pytest.fixture(scope="module")
def fit_once():
    """`fit_epikinetics`, but pages that make the very same seeded fit share it."""
    fit_epikinetics, fits = ek.fit_epikinetics, {}

    def fit(model_data, **options):
        if options.get("seed") is None:
            return fit_epikinetics(model_data, **options)
        tables, metadata = model_data.to_record()
        key = repr(([table.to_csv() for table in tables.values()], metadata, options))
        if key not in fits:
            fits[key] = fit_epikinetics(model_data, **options)
        return fits[key]

    return fit


@pytest.mark.stan
@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_python_blocks_run(page, fit_once, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ek, "fit_epikinetics", fit_once)
    namespace = {"__name__": "__main__"}
    for block in python_blocks(page):
        if "load_dataset(" in block and not os.environ.get("EPIKINETICS_DATA_DIR"):
            pytest.skip("The rest of the page needs the public data sets in EPIKINETICS_DATA_DIR")
        exec(compile(block, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert broken_links(page) == []


def test_every_public_name_is_in_the_api_page():
    first_cells = re.findall(r"^\|([^|]*)\|", markdown(ROOT / "docs" / "api.md"), re.MULTILINE)
    listed = set(re.findall(r"`(\w+)[`(]", " ".join(first_cells)))
    assert sorted(set(ek.__all__) - listed) == []


def test_blocks_and_broken_links_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`, c\n"
        "[here](#a-b-c) [there](page.md#gone) [lost](lost.md) [web](https://example.org)\n"
        "```sh\nls\n```\n"
        "- item\n  ```python\n  table[0](1)\n  ```\n"
    )
    assert broken_links(page) == ["page.md#gone", "lost.md"]
    assert python_blocks(page) == ["\n" * 7 + "table[0](1)\n"]
