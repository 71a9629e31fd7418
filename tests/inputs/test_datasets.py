import hashlib
import os
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest

from epikinetics_py.errors import InputError
from epikinetics_py.inputs import datasets
from epikinetics_py.inputs.datasets import load_dataset

CONTENT = b"pid,day,last_exp_day,value\n1,2021-03-10,2021-03-08,80\n"


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server that publishes a made-up table as "delta"."""
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.status, server.content = [], 200, CONTENT
        small = replace(datasets.DATASETS["delta"], sha256=hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setitem(datasets.DATASETS, "delta", small)
        monkeypatch.setattr(datasets, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("EPIKINETICS_CACHE_DIR", str(tmp_path))
        monkeypatch.delenv("EPIKINETICS_DATA_DIR", raising=False)
        monkeypatch.delenv("EPIKINETICS_NO_DOWNLOAD", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_data_set_is_downloaded_once_and_then_works_offline(server, monkeypatch):
    table = load_dataset("delta")
    assert (table["day"] - table["last_exp_day"]).dt.days.tolist() == [2]
    monkeypatch.setenv("EPIKINETICS_NO_DOWNLOAD", "1")
    pd.testing.assert_frame_equal(load_dataset("delta"), table)
    assert server.requests == [f"/{datasets.DATASETS['delta'].location}"]


def test_a_damaged_copy_in_the_cache_is_fetched_again(server, tmp_path):
    load_dataset("delta")
    (tmp_path / "data" / "delta.csv").write_bytes(CONTENT.replace(b"80", b"40"))
    assert load_dataset("delta")["value"].tolist() == [80]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("status", "content", "message"),
    [
        (404, CONTENT, "Could not download.*404"),
        (200, CONTENT[:20], "Could not download"),
        (200, CONTENT.replace(b"80", b"40"), "differs from the published"),
    ],
    ids=["absent", "cut short", "altered"],
)
def test_a_bad_download_leaves_nothing(status, content, message, server, tmp_path):
    server.status, server.content = status, content
    with pytest.raises(InputError, match=message):
        load_dataset("delta")
    assert not list((tmp_path / "data").iterdir())


def test_downloads_can_be_forbidden(server, monkeypatch):
    monkeypatch.setenv("EPIKINETICS_NO_DOWNLOAD", "1")
    with pytest.raises(InputError, match="EPIKINETICS_NO_DOWNLOAD forbids"):
        load_dataset("delta")
    assert not server.requests


def test_a_named_folder_is_the_only_source(server, tmp_path, monkeypatch):
    monkeypatch.setenv("EPIKINETICS_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"delta\.csv does not exist"):
        load_dataset("delta")
    (tmp_path / "delta.csv").write_bytes(CONTENT[:-2])
    with pytest.raises(InputError, match="differs from the published"):
        load_dataset("delta")
    (tmp_path / "delta.csv").write_bytes(CONTENT)
    assert len(load_dataset("delta")) == 1
    assert not server.requests


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'ba2'"):
        load_dataset("BA.2")


@pytest.mark.parametrize(
    ("name", "rows", "column", "distinct", "dates"),
    [
        ("delta", 2255, "pid", 335, ["day", "last_exp_day"]),
        ("ba2", 2247, "pid", 385, ["day", "last_exp_day"]),
        ("xbb", 1039, "pid", 248, ["day", "last_exp_day"]),
        ("sees", 904, "person_id", 188, []),
        ("ovarian", 26, "fustat", 2, []),
        ("anderson", 42, "Rx", 2, []),
    ],
)
def test_the_published_files(name, rows, column, distinct, dates):
    folder = os.environ.get("EPIKINETICS_DATA_DIR")
    if not folder or not Path(folder, f"{name}.csv").exists():
        pytest.skip(f"needs {name}.csv in EPIKINETICS_DATA_DIR")
    table = load_dataset(name)
    assert (len(table), table[column].nunique()) == (rows, distinct)
    assert list(table.select_dtypes("datetime")) == dates
