"""A way to run the command, and to read the page that it writes."""

import shlex
from html.parser import HTMLParser
from pathlib import Path

import pytest
from typer.testing import CliRunner

from epikinetics_py.cli.main import app


class Page(HTMLParser):
    """A report's elements, and the text of each of its sections."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.sections, self.commands = [], {"": ""}, []
        self.in_code = False
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.sections.values())
        # The methods also quote the options that the data chose, which are no whole command.
        self.commands = [code for code in self.commands if code.startswith("epikinetics ")]

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "code":
            self.commands.append("")
            self.in_code = True
        if tag == "section":
            self.sections[dict(attributes)["id"]] = ""

    def handle_data(self, data):
        if data.strip() and self.lasttag != "style":
            self.sections[next(reversed(self.sections))] += f"{data.strip()} "
        if self.in_code:
            self.commands[-1] += data

    def handle_endtag(self, tag):
        self.in_code &= tag != "code"


@pytest.fixture(scope="session")
def page():
    return Page


@pytest.fixture(scope="session")
def run():
    """Run a command line, with any paths after it, and check its exit code."""

    def invoke(line, *more, code=0):
        result = CliRunner().invoke(
            app, [*shlex.split(line), *map(str, more)], catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def dated_command():
    """The arguments that fit 30 people, who were vaccinated on 30 dates."""
    path = Path(__file__).parents[1] / "cases" / "a07_twin.csv"
    return ["fit", str(path), "--time", "sampled", "--exposure", "vaccinated", "--seed", "1"]


@pytest.fixture(scope="session")
def dated_results(run, dated_command, tmp_path_factory):
    """The results directory of `dated_command`. Tests must not change it."""
    output_directory = tmp_path_factory.mktemp("dated") / "results"
    run(shlex.join(dated_command), "--out", output_directory)
    return output_directory
