import pytest

from epikinetics_py.plots.style import MAX_PANELS, Page, palette


@pytest.mark.parametrize("count", [1, 8, 9, 30])
def test_every_label_has_its_own_colour(count):
    assert len(set(palette([str(at) for at in range(count)]).values())) == count


def test_a_page_grows_with_its_text_unless_its_size_is_given():
    short = Page.for_panels(["a", "b"])
    assert Page.for_panels(["a long title " * 9, "b"]).height > short.height
    assert Page.for_panels(["a", "b"], keys=["a long biomarker name"] * 9).height > short.height
    assert Page.for_panels(["a long title " * 9, "b"], size=(5, 3)) == Page(5, 3, 2)


def test_one_persons_panels_stay_in_a_row():
    assert all(Page.for_panels(["a"] * 3 * n, row_of=3).columns % 3 == 0 for n in range(1, 30))


def test_the_largest_page_can_be_saved():
    page = Page.for_panels(["a"] * MAX_PANELS)
    assert max(page.width, page.height) <= 25
