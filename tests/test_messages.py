"""Errors and warnings carry their facts as fields, and their templates match those fields."""

import ast
import pickle
from pathlib import Path
from string import Formatter

import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.messages import Argument, Message

PACKAGE = Path(ek.__file__).parent
TEMPLATE_INDICES = {"InputError": [0], "warn": [0], "Message": [0], "refuse_rows": [1, 2]}


def list_placeholders(node):
    return {name for _, name, _, _ in Formatter().parse(node.value) if name}


def find_template_calls():
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in TEMPLATE_INDICES:
                templates = [node.args[index] for index in TEMPLATE_INDICES[node.func.id]]
                yield f"{path.relative_to(PACKAGE)}:{node.lineno}", templates, node.keywords


def test_templates_are_literal_and_every_placeholder_has_a_field():
    faults = []
    for location, templates, keywords in find_template_calls():
        fields = {keyword.arg for keyword in keywords}
        for template in templates:
            if isinstance(template, ast.JoinedStr | ast.BinOp):
                faults.append(f"{location} builds its template from data")
            elif isinstance(template, ast.Constant) and None not in fields:
                missing = {name for name in list_placeholders(template) if name[0] != "@"} - fields
                faults += [f"{location} has no field {name}" for name in missing]
    assert faults == []


def test_a_row_error_names_its_column_rows_and_values(tmp_path):
    path = tmp_path / "titres {x}.csv"
    rows = [f"p{index},{index},H1,{'{ND}' if index % 2 else 40}" for index in range(20)]
    path.write_text("\n".join(["pid,day,titre_type,value", *rows]))
    with pytest.raises(ek.InputError) as caught:
        ek.read_measurements(path, exposure=None)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert type(error) is ek.InputError
        assert str(error).startswith("titres {x}.csv: 'value' holds '{ND}'")
        assert error.column == "value"
        assert error.rows == list(range(3, 22, 2))
        assert error.values == ["{ND}"] * 10
        assert error.arguments == ("codes",)
        assert error.remedies == (
            Argument("codes", {"{ND}": "<10"}),
            Argument("codes", {"{ND}": None}),
        )


def test_an_argument_error_names_its_argument():
    with pytest.raises(ek.InputError) as caught:
        ek.prepare_data(pd.DataFrame({"a": [1]}), curve="straight")
    assert (caught.value.arguments, caught.value.rows) == (("curve",), [])


def test_a_warning_keeps_its_fields_through_pickling():
    warning = ek.DataWarning("Pass {remedy}.", remedy=Argument("dilution", 2))
    restored = pickle.loads(pickle.dumps(warning))
    assert (str(restored), restored.remedies) == ("Pass dilution=2.", (Argument("dilution", 2),))


def test_a_nested_message_is_not_formatted_twice():
    inner = Message("{label!r}", label="{@seed}")
    assert Message("It has {inner}.", inner=inner) == "It has '{@seed}'."
