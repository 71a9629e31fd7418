"""The report treats a number with two values as two groups."""

import pytest

import epikinetics_py as ek
from epikinetics_py.cli.report import answers, kinetics
from epikinetics_py.cli.report.blocks import Export, Figure
from epikinetics_py.cli.report.request import Request

SECTIONS = (
    *(kinetics.data, kinetics.curves, kinetics.peak_and_half_life),
    *(answers.durability, answers.shares, answers.contrasts),
)


@pytest.mark.parametrize("formula", ["~ vaccinated", "~ vaccinated + group + age"])
def test_both_arms_and_their_contrast_are_reported(make_fit, small_study, formula):
    study = small_study.assign(vaccinated=(small_study["pid"] < 300).astype(int))
    fit = make_fit(ek.prepare_data(study, formula, lower_limit=32, upper_limit=512))
    blocks = [block for section in SECTIONS for block in section(fit, Request(threshold=64))]
    tables = {block.name: block.data for block in blocks if isinstance(block, Export)}
    del tables["censoring"]

    (name,) = [n for n, table in tables.items() if "vaccinated" not in table]
    contrast = tables.pop(name)
    assert set(contrast["contrast"]) == {"vaccinated = 1 against vaccinated = 0"}
    assert len(tables) >= 6
    for table in tables.values():
        assert set(table["vaccinated"]) == {0, 1}
        assert "age" not in table or table["age"].nunique() == 1
    curves = next(b for b in blocks if isinstance(b, Figure) and b.name == "curves")
    assert "vaccinated" not in curves.draw().labels.subtitle
    assert set(fit.predict(times=0).data["vaccinated"]) == {0}
