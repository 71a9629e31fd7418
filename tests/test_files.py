import os
from pathlib import Path

import pytest

from epikinetics_py.errors import InputError
from epikinetics_py.files import writing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def write(path, text="new", *, overwrite=False, meanwhile=lambda: None):
    with writing(path, overwrite=overwrite) as temporary:
        temporary.write_text(text)
        meanwhile()


def test_the_file_appears_only_when_whole(tmp_path):
    path = tmp_path / "plot.png"
    with writing(str(path), overwrite=False) as temporary:
        temporary.write_text("new")
        assert temporary.suffix == ".png"
        assert not path.exists()
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interruption_keeps_the_old_file_and_nothing_else(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    path = tmp_path / "fit.nc"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write(path, overwrite=True, meanwhile=interrupt)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_file_that_appears_meanwhile_is_kept(hard_links, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    if not hard_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    path = tmp_path / "fit.nc"
    with pytest.raises(InputError, match="already exists"):
        write(path, meanwhile=lambda: path.write_text("theirs"))
    write(tmp_path / "other.nc")
    assert {x.name: x.read_text() for x in tmp_path.iterdir()} == {
        "fit.nc": "theirs",
        "other.nc": "new",
    }


@posix
def test_new_files_get_usual_permissions_and_private_ones_stay_private(tmp_path):
    usual, path = tmp_path / "usual", tmp_path / "fit.nc"
    usual.touch()
    write(path)
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    write(path, overwrite=True)
    assert path.stat().st_mode & 0o777 == 0o600


@posix
def test_a_link_still_points_at_the_file(tmp_path):
    path, link = tmp_path / "fit.nc", tmp_path / "latest.nc"
    path.write_text("old")
    link.symlink_to(path)
    write(link, overwrite=True)
    assert link.is_symlink()
    assert path.read_text() == "new"


def test_unusable_paths_are_explained(tmp_path):
    for path, message in [
        (tmp_path, "is a folder"),
        (tmp_path / "absent" / "fit.nc", "does not exist"),
        ("", "name of a file"),
        (None, "name of a file"),
    ]:
        with pytest.raises(InputError, match=message):
            write(path, overwrite=True)
