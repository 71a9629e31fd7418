"""`design_study`: its measures against theory, its refusals, and whole small studies."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.studies.performance import DesignStudy

BETA = "beta_baseline[group=Primed]"


def normal_study(truth, count=4000, bias=0.0, **columns):
    """Replicates whose estimates are Normal with an SD of 1, and whose intervals assume no bias."""
    median = np.random.default_rng(1).normal(truth + bias, 1, count)
    design = {"answer": "<b>a</b>", "participants": 10, "visits": "v", "assay": "usual"}
    table = pd.DataFrame(design | {"replicate": np.arange(count) + 1, "status": "converged"})
    table = table.assign(truth=truth, median=median, lower=median - 1.96, upper=median + 1.96)
    table = table.assign(**{"null": 0.0, "measurements": 40, "censored": 0.0} | columns)
    return DesignStudy(SimpleNamespace(seed=1), table)


@pytest.mark.parametrize(
    ("truth", "power"),
    [(2.8, stats.norm.cdf(2.8 - 1.96)), (-0.1, stats.norm.cdf(0.1 - 1.96)), (0, 0.05)],
)
def test_power_is_on_the_truths_side_or_else_the_false_positive_rate(truth, power):
    row = normal_study(truth).data.iloc[0]
    error = (power * (1 - power) / 4000) ** 0.5
    assert row["power"] == pytest.approx(power, abs=3 * error)
    assert row["power_mcse"] == pytest.approx(error, rel=0.15)


def test_bias_coverage_and_width_match_theory():
    row = normal_study(3, bias=1).data.iloc[0]
    assert row["bias_mcse"] == pytest.approx(4000**-0.5, rel=0.05)
    assert row["bias"] == pytest.approx(1, abs=3 * row["bias_mcse"])
    covered = stats.norm.cdf(0.96) - stats.norm.cdf(-2.96)
    assert row["coverage"] == pytest.approx(covered, abs=3 * row["coverage_mcse"])
    assert row["rmse"] == pytest.approx(2**0.5, rel=0.05)
    assert row["width"] == pytest.approx(3.92)


def test_trouble_is_counted_and_infinite_ends_are_kept():
    status = ["converged", "unconverged", "failed", "converged"]
    study = normal_study(1, 4, status=status, lower=0.0, upper=[2, 4, 9, np.inf], null=np.nan)
    row = study.data.iloc[0]
    assert row[["replicates", "unconverged", "failed"]].tolist() == [3, 1, 1]
    assert (row["width"], row["median_width"], np.isnan(row["power"])) == (np.inf, 4, True)
    assert "1 unconverged (included) and 1 failed (left out)" in repr(study)
    plot = study.plot()
    assert set(plot.data["panel"]) == {"Bias", "Coverage"}
    assert "Infinite values are not shown" in plot.labels.caption.replace("\n", " ")
    plot.draw()
    with pytest.raises(ek.InputError, match="Power needs a `null`"):
        study.plot("power")


def test_a_design_with_no_fits_keeps_its_row():
    study = normal_study(1, 3, status="failed")
    assert study.data[["replicates", "failed"]].to_numpy().tolist() == [[0, 3]]
    assert "3 failed" in study._repr_html_()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"truth": None}, "`truth` must be a kinetics fit, or a mapping"),
        ({"truth": {"observaton_sd": 1}}, "Did you mean 'observation_sd'"),
        ({"truth": {"population": {"baseline": "high"}}}, "one finite number"),
        (
            {"truth": {"biomarker_correlation": -1}},
            "`biomarker_correlation` must be 1 throughout",
        ),
        ({"vary_truth": True}, "needs an earlier fit"),
        ({"answer": "beta_basline"}, "Did you mean 'beta_baseline'"),
        ({"answer": "population_baseline"}, r"Choose one of 'population_baseline\[Ancestral\]'"),
        ({"answer": lambda fit: ek.time_to_threshold(fit, 40)}, "one quantity, but has 12"),
        ({"answer": lambda fit: 0.5}, "a number for each draw"),
        ({"answer": lambda fit: fit.posterior.stacked("z_baseline")}, "a number for each draw"),
        ({"answer": 3}, "`answer` must be"),
        ({"answer": {"a": BETA, "b": BETA}, "null": 0}, "give `null` by name"),
        ({"model": {"covariate_parameters": "boost_rate"}}, "no variable 'beta_baseline"),
        ({"model": {"lower_limit": 5}}, "`model` has an entry 'lower_limit'"),
        ({"participants": [10, 10]}, "different sample sizes"),
        ({"participants": [10, 1]}, "This arose with 1 participant,"),
        ({"visits": [[0, 14], [0, 1.5]]}, "whole days"),
        ({"assays": {"lower_limit": 10}}, "must name each assay"),
        ({"assays": {"a": {"lower_limit": 5000}}}, "the assay 'a'"),
        ({"replicates": 10**7}, "the limit is 1,000,000"),
        ({"chain": 2}, "Did you mean 'chains'"),
    ],
)
def test_mistakes_are_found_before_any_fit(change, complaint):
    arguments = {"truth": {}, "answer": BETA, "participants": 10, "visits": [0, 14, 90]}
    with pytest.raises(ek.InputError, match=complaint):
        ek.design_study(**arguments | change)


@pytest.mark.stan
@pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning")
def test_a_study_resumes_answers_anew_and_serves_as_a_pilot(driver, tmp_path):
    def fragile(fit):
        draws = ek.posterior_draws(fit, "observation_sd")
        return draws if fit.converged else 1 / 0

    truth = {"curve": "one_slope", "biomarkers": ["IgG"]}
    with ThreadPoolExecutor(1) as executor:
        options = {"participants": 8, "visits": [0, 14, 28, 90, 180], "executor": executor}
        options |= driver.SHORT
        first = ek.design_study(truth, BETA, replicates=1, out=tmp_path, **options)
        with pytest.warns(ek.EpikineticsWarning) as heard:
            second = ek.design_study(
                truth, {"beta": BETA, "noise": fragile}, replicates=2, out=tmp_path, **options
            )
        pilot = next(iter(first.fits.values()))
        third = ek.design_study(pilot, BETA, replicates=2, vary_truth=True, seed=1, **options)

    assert second.status["reused"].tolist() == [True, False]
    assert "2 of 4 answers failed" in str(heard[-1].message)
    assert second.data[["unconverged", "failed"]].to_numpy().tolist() == [[2, 0], [0, 2]]
    row, summary = second.replicates.iloc[0], pilot.summary().set_index("variable").loc[BETA]
    ends = ["median", "lower", "upper"]
    assert row[["truth", *ends]].tolist() == pytest.approx([0.7, *summary[ends]])
    second.plot().draw()

    truths, draws = third.replicates["truth"], ek.posterior_draws(pilot, BETA).to_numpy()
    assert truths.nunique() == 2
    assert all(np.isclose(draws, value).any() for value in truths)


@pytest.mark.slow
@pytest.mark.stan
def test_width_and_power_match_a_two_sample_comparison():
    """With little noise and nothing censored, the group effect is a difference of two means."""
    truth = {
        "curve": "one_slope",
        "group_effects": {"Primed": {"baseline": 0.5}},
        "observation_sd": 0.2,
    }
    study = ek.design_study(
        truth,
        BETA,
        participants=40,
        visits=[0, 7, 14, 28, 90, 180],
        assays={"wide": {"lower_limit": None, "upper_limit": None}},
        model={"priors": ek.epikinetics_priors(covariate_sd={"baseline": 10})},
        replicates=40,
        chains=2,
        seed=1,
        progress=False,
    )
    row, error, critical = study.data.iloc[0], 0.8 * (4 / 40) ** 0.5, stats.t.ppf(0.975, 38)
    assert row["width"] == pytest.approx(2 * critical * error, rel=0.1)
    power = stats.nct.sf(critical, 38, 0.5 / error)
    for name, expected in {"power": power, "bias": 0, "coverage": 0.95}.items():
        assert row[name] == pytest.approx(expected, abs=3 * row[f"{name}_mcse"])


def test_a_truth_outside_the_priors_warns_once_before_any_fit():
    def warnings_of(**options):
        # A bad option of the sampler stops the study as fitting begins.
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            with pytest.raises(ek.InputError, match="chains"):
                ek.design_study(
                    {"population": {"baseline": -4}},
                    BETA,
                    participants=[30, 40],
                    visits=[0, 28, 180],
                    assays={"open": {"lower_limit": None, "upper_limit": None}},
                    seed=1,
                    chains=0,
                    **options,
                )
        return [str(one.message) for one in heard if one.category is ek.DataWarning]

    [message] = warnings_of(model={"priors": "standard"})
    assert "lie outside the priors" in message
    assert not warnings_of()
