"""Every public name has a docstring with an example, and the examples that need no fit run."""

import ast
import doctest
import inspect
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek

PACKAGE = Path(ek.__file__).parent
PUBLIC = {name: getattr(ek, name) for name in ek.__all__}
RETURNED = {
    kind.__name__: kind
    for function in filter(inspect.isfunction, PUBLIC.values())
    if inspect.isclass(kind := function.__annotations__["return"])
    if kind.__module__.startswith("epikinetics_py")
}
DOCUMENTED = PUBLIC | RETURNED
WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


def examples(thing):
    return doctest.DocTestParser().get_examples(thing.__doc__ or "")


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_public_name_has_an_example(name):
    assert examples(DOCUMENTED[name])


def test_public_methods_are_described_and_plots_and_summaries_have_examples():
    lacking = [
        f"{kind.__name__}.{name}"
        for kind in filter(inspect.isclass, DOCUMENTED.values())
        if kind is not ek.AdaptivePriors  # Its methods only refuse.
        for name, member in inspect.getmembers(kind)
        if not name.startswith("_")
        if getattr(function := getattr(member, "fget", member), "__module__", "").startswith("epi")
        if inspect.isroutine(function)
        if not (examples(member) if name in ("plot", "summary", "predict") else member.__doc__)
    ]
    assert lacking == []


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run_or_at_least_pass_real_arguments(module):
    tests = doctest.DocTestFinder().find(import_module(module), extraglobs={"np": np, "pd": pd})
    for test in tests:
        test.globs = PUBLIC | test.globs
        for example in test.examples:
            for node in ast.walk(ast.parse(example.source)):
                if isinstance(node, ast.Call) and getattr(node.func, "id", None) in PUBLIC:
                    named = {keyword.arg: None for keyword in node.keywords}
                    inspect.signature(PUBLIC[node.func.id]).bind(*node.args, **named)
        assert not doctest.DocTestRunner(verbose=False).run(test).failed


# These sample, compile, read a user's file or change the warning filters.
NOT_RUNNABLE = re.compile(
    r"fit_\w+\(|folds=|compile_|study|read_|load_|warnings\.|^(try|with|for) ?|sites|= prepare_"
)


@pytest.mark.filterwarnings("ignore::epikinetics_py.EpikineticsWarning")
@pytest.mark.filterwarnings("ignore:(Saving|Filename):plotnine.exceptions.PlotnineWarning")
def test_skipped_examples_run_on_saved_fits(tmp_path, monkeypatch):
    """An example may name a participant or covariate that the saved fit lacks, but not crash."""
    saved = Path(__file__).parent / "saved" / "format-1"
    fits = {
        name: ek.load_fit(saved / f"{name}.nc") for name in ("kinetics", "survival", "protection")
    }
    executed_count = 0
    for module in WITH_EXAMPLES:
        fit = fits.get(module.split(".")[1], fits["kinetics"])
        for test in doctest.DocTestFinder().find(import_module(module)):
            (tmp_path / test.name).mkdir()
            monkeypatch.chdir(tmp_path / test.name)
            namespace = PUBLIC | {"fit": fit, "prepared": fit.prepared}
            for example in test.examples:
                if example.options.get(doctest.SKIP) and not NOT_RUNNABLE.search(example.source):
                    with suppress(NameError, ek.InputError):
                        exec(example.source, namespace)
                        executed_count += 1
    assert executed_count >= 60
