"""Summaries, draws and verdicts, on draws whose faults are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import epikinetics_py as ek
from epikinetics_py.engine.fit import Fit
from epikinetics_py.engine.posterior import Posterior

SHAPE = (4, 500)


@dataclass(frozen=True, eq=False, repr=False)
class Toy(Fit):
    model = "toy"

    def describe(self):
        return [("Data", "<b>none</b>")]


def toy(spoil=lambda variables, stats: None, shape=SHAPE):
    rng = np.random.default_rng(1)
    variables = {
        "level": rng.normal([1, 2], 1, (*shape, 2)),
        "noise": rng.lognormal(size=shape),
        "z": rng.normal(size=(*shape, 300)).astype(np.float32),
    }
    stats = {name: rng.normal(size=shape) for name in ("lp", "energy")}
    stats |= {"diverging": np.zeros(shape, bool), "tree_depth": np.full(shape, 3)}
    spoil(variables, stats)
    dims = {"level": ("biomarker",), "noise": (), "z": ("participant",)}
    coords = {"biomarker": ["A", "B"], "participant": [f"p{i}" for i in range(300)]}
    return Toy(Posterior(variables, dims, coords, stats, {"seed": 7, "max_treedepth": 10}), None)


def test_the_summary_describes_all_but_the_participants_effects():
    fit = toy()
    summary = fit.summary().set_index("variable")
    assert list(summary.index) == ["level[A]", "level[B]", "noise"]
    noise = fit.posterior.variables["noise"]
    expected = {
        "mean": noise.mean(),
        "median": np.median(noise),
        "sd": noise.std(ddof=1),
        "lower": np.quantile(noise, 0.025),
        "upper": np.quantile(noise, 0.975),
        "rhat": array_stats.rhat(noise),
        "ess_bulk": array_stats.ess(noise),
        "ess_tail": array_stats.ess(noise, method="tail", prob=(0.05, 0.95)),
    }
    assert list(summary.columns) == list(expected)
    np.testing.assert_allclose(summary.loc["noise"], list(expected.values()))
    assert fit.converged
    assert "passed" in repr(fit)
    assert "<b>" not in fit._repr_html_()


def test_draws_come_by_name_or_label_in_each_format():
    fit = toy()
    table = ek.posterior_draws(fit)
    assert list(table.columns) == fit.summary()["variable"].tolist()
    assert table.index.names == ["draw"]
    assert table.loc[501, "level[B]"] == fit.posterior.variables["level"][1, 0, 1]
    chosen = ek.posterior_draws(fit, ["z[p2]", "level"], format="draws_df")
    assert list(chosen.columns) == ["z[p2]", "level[A]", "level[B]", "chain", "iteration"]
    assert chosen.loc[501, ["chain", "iteration"]].tolist() == [2, 1]
    array = ek.posterior_draws(fit, format="draws_array")
    assert array.sel(iteration=1, chain=2, variable="noise") == table.loc[501, "noise"]
    assert ek.posterior_draws(fit, format="draws_list")[1]["noise"][0] == table.loc[501, "noise"]
    table.iloc[:] = 0
    assert fit.posterior.variables["noise"].all()
    with pytest.raises(ek.InputError, match="Did you mean 'level'"):
        ek.posterior_draws(fit, "levle")


def shift(values, where, by):
    values[where] += by


def assign(values, where, to):
    values[where] = to


FAULTS = {
    "R-hat is above 1.01 for level\\[B\\]": lambda v, s: shift(v["level"], (0, ..., 1), 3),
    "R-hat is above 1.01 for noise \\(nan": lambda v, s: assign(v["noise"], ..., 1),
    "below 400 for noise": lambda v, s: assign(v["noise"], ..., v["noise"][:, :50].repeat(10, 1)),
    "R-hat is above 1.05 for z\\[p17\\]": lambda v, s: shift(v["z"], (2, ..., 17), 1),
    "1.05 for z\\[p40\\]": lambda v, s: assign(v["z"], (2, ..., 40), v["z"][2, :, 40] / 9),
    "diverged at 1 of": lambda v, s: assign(s["diverging"], (3, 9), True),
    "E-BFMI is below 0.3 in 1": lambda v, s: assign(s["energy"], 1, s["energy"][1].cumsum()),
}


@pytest.mark.parametrize("message", FAULTS)
def test_each_fault_fails_the_fit_wherever_its_numbers_appear(message):
    fit = toy(FAULTS[message])
    diagnosis = ek.diagnose_epikinetics(fit, quiet=True)
    assert not diagnosis.converged
    assert diagnosis.remedy
    assert "failed" in repr(fit)
    for use in (Toy.summary, Toy.to_arviz, ek.posterior_draws):
        with pytest.warns(ek.ConvergenceWarning, match=message):
            use(fit)


def test_each_chain_gets_the_first_status_that_applies(capsys):
    def spoil(variables, stats):
        stats["energy"][0] = 1
        stats["diverging"][:3, 0] = True
        stats["tree_depth"][1, :2] = 10

    diagnosis = ek.diagnose_epikinetics(toy(spoil))
    statuses = ["constant energy", "maximum tree depth reached", "divergences", "ok"]
    assert diagnosis.chains["status"].tolist() == statuses
    assert diagnosis.overview.iloc[0, :4].tolist() == [3, 2, 1, 0]
    # Independent energies differ from one to the next by twice their variance.
    assert diagnosis.sampler["ebfmi"].iloc[-1] == pytest.approx(2, abs=0.3)
    assert "Chain 2" in capsys.readouterr().out


def test_one_chain_is_judged_by_its_halves():
    assert toy(shape=(1, 2000)).converged
    assert not toy(lambda v, s: shift(v["noise"], (0, slice(1000)), 2), (1, 2000)).converged


@pytest.mark.stan
def test_cmdstanpy_and_cmdstan_read_a_fit(demo_fit):
    theirs = ek.cmdstan_fit(demo_fit)
    for name in ("population_baseline", "z_boost_rate", "observation_sd"):
        np.testing.assert_allclose(
            theirs.stan_variable(name), demo_fit.posterior.stacked(name), 1e-6
        )
    assert pd.Series(theirs.divergences).eq(0).all()
    report = ek.diagnose_epikinetics(demo_fit, run_cmdstan=True, quiet=True).cmdstan
    assert "No divergent transitions" in report
