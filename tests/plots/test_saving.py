import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import cbook, pyplot

from epikinetics_py.plots.library import p9
from epikinetics_py.plots.saving import file_stems, save_pages, save_plot


def test_names_are_cleaned_and_clashes_numbered():
    labels = ["../a b", "A/B", "a_b-1", "?", "é", "con", "nul.x"]
    assert file_stems(labels, "p") == ["a_b", "A_B-2", "a_b-1", "p", "p-1", "con_", "nul_.x"]


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.text("aA1-_./ ", max_size=4) | st.just("x" * 300), max_size=20))
def test_names_are_always_safe_and_distinct(labels):
    stems = file_stems(labels, "p")
    assert len({stem.lower() for stem in stems}) == len(labels)
    assert all(re.fullmatch(r"[\w-][\w.-]{0,110}", stem) for stem in stems)


def test_an_interrupted_pdf_leaves_nothing(tmp_path):
    def plots():
        yield p9.ggplot()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        save_pages(plots(), tmp_path / "all.pdf", dpi=50, overwrite=False)
    assert not list(tmp_path.iterdir())


GUI_BACKEND = """
from matplotlib.backends.backend_agg import FigureCanvasAgg

class FigureCanvas(FigureCanvasAgg):
    required_interactive_framework = "tk"

    @classmethod
    def new_manager(cls, figure, num):
        raise RuntimeError("no display")
"""


def test_saving_creates_no_window_and_restores_the_backend(tmp_path, monkeypatch):
    (tmp_path / "gui_backend.py").write_text(GUI_BACKEND)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(cbook, "_get_running_interactive_framework", lambda: None)
    original = pyplot.get_backend()
    pyplot.switch_backend("module://gui_backend")
    try:
        save_plot(p9.ggplot(), tmp_path / "plot.png", dpi=20, overwrite=False)
        with pytest.raises(RuntimeError, match="no display"):
            pyplot.figure()
    finally:
        pyplot.switch_backend(original)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
