import pytest

from epikinetics_py import settings
from epikinetics_py.errors import InputError


def test_the_cache_is_absolute_and_is_not_made_by_asking(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EPIKINETICS_CACHE_DIR", "My Study")
    assert settings.cache_directory() == tmp_path / "My Study"
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("EPIKINETICS_CACHE_DIR", "")
    assert "epikinetics-py" in settings.cache_directory().parts


@pytest.mark.parametrize(
    ("value", "allowed"),
    [("", True), ("0", True), ("False", True), ("1", False), ("TRUE", False), ("please", False)],
)
def test_forbidding_downloads(value, allowed, monkeypatch):
    monkeypatch.setenv("EPIKINETICS_NO_DOWNLOAD", value)
    assert settings.downloads_allowed() is allowed


def test_a_cache_that_cannot_be_made_names_the_setting(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="EPIKINETICS_CACHE_DIR"):
        settings.make_cache_folder(tmp_path / "file" / "cache")
