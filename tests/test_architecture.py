"""Imports run one way, as docs/architecture.md describes."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import epikinetics_py

PACKAGE = Path(epikinetics_py.__file__).parent
# Each may import those in earlier rows, and nothing else in its own.
LAYERS = [
    {"arrays", "pandas_compat", "messages"},
    {"errors"},
    {"checks", "choices", "fields", "settings", "signals"},
    {"files"},
    {"inputs"},
    {"engine", "plots"},
    {"kinetics", "survival"},
    {"protection"},
    {"loading"},
    {"studies"},
    {"assessment"},
    {"cli"},
    {"__init__", "__main__"},
]
RANK = {part: rank for rank, parts in enumerate(LAYERS) for part in parts}
MODULES = sorted(PACKAGE.rglob("*.py"))


def dotted(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def imported(nodes):
    """The full dotted name of all that these statements import."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def trees():
    return {dotted(path): ast.parse(path.read_text(encoding="utf-8")) for path in MODULES}


def test_every_part_imports_only_from_the_layers_below(trees):
    upward = [
        f"{module} imports {name}"
        for module, tree in trees.items()
        for name in imported(ast.walk(tree))
        if name.startswith("epikinetics_py.") and name != "epikinetics_py.__version__"
        if (theirs := name.split(".")[1]) != (own := module.split(".")[1])
        if RANK.get(theirs, len(LAYERS)) >= RANK[own]
    ]
    assert upward == []


def test_only_the_command_line_imports_the_package_itself(trees):
    users = {
        module.split(".")[1]
        for module, tree in trees.items()
        if "epikinetics_py" in imported(ast.walk(tree))
    }
    assert users <= {"cli"}


def test_no_module_imports_the_private_names_of_another(trees):
    private = [
        f"{module} imports {name}"
        for module, tree in trees.items()
        for name in imported(ast.walk(tree))
        if name.startswith("epikinetics_py.") and "._" in name and not name.endswith("__")
    ]
    assert private == []


@pytest.mark.parametrize("library", ["cmdstanpy", "stanli"])
def test_only_the_backends_import_stan(trees, library):
    users = {
        module.rpartition(".")[0]
        for module, tree in trees.items()
        if any(name.startswith(library) for name in imported(ast.walk(tree)))
    }
    assert users == {"epikinetics_py.engine.backends"}


def test_modules_load_without_a_cycle(trees):
    graph = {
        module: {name if name in trees else name.rpartition(".")[0] for name in imported(tree.body)}
        for module, tree in trees.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= set(trees)


def test_deferred_imports_form_no_cycle_between_parts(trees):
    """Imports inside functions count here. The report imports the package, which exports it."""
    modules, adjacency = list(trees), []
    for tree in trees.values():
        names = set(imported(ast.walk(tree)))
        names |= {name.rpartition(".")[0] for name in names if name.count(".") > 1}
        adjacency.append([module.removesuffix(".__init__") in names for module in modules])
    _, components = connected_components(np.array(adjacency), connection="strong")
    parts = {component: set() for component in components}
    for module, component in zip(modules, components, strict=True):
        parts[component].add(module.split(".")[1])
    assert [names for names in parts.values() if len(names) > 1] == [{"__init__", "cli"}]
