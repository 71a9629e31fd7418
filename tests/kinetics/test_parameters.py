import numpy as np
import pandas as pd
import pytest

from epikinetics_py.errors import ConvergenceWarning, InputError
from epikinetics_py.kinetics import effects
from epikinetics_py.kinetics.curve import TWO_SLOPES
from epikinetics_py.kinetics.parameters import posterior_parameters
from epikinetics_py.kinetics.prepare import prepare_data

SIX = list(TWO_SLOPES.parameters)
DERIVED = [
    *("waning_change_time", "peak_model", "waning_change_model", "baseline_response"),
    *("peak_response", "waning_change_response", "early_waning_half_life", "late_waning_half_life"),
    *("fold_rise", "waning_change_share_of_peak"),
]


@pytest.mark.parametrize(
    ("level", "ids", "covariates", "subjects"),
    [
        ("population", [], [], 1),
        ("profile", ["profile"], ["group", "age"], 2),
        ("participant", ["participant"], ["group", "age"], 6),
    ],
)
def test_draws_equal_hand_arithmetic(known_fit, by_hand, level, ids, covariates, subjects):
    table = posterior_parameters(known_fit, level, summary=False, ndraws=4)
    assert list(table) == ["draw", *ids, "biomarker", *SIX, *covariates, *DERIVED]
    assert len(table) == subjects * 2 * 4
    for row in table.to_dict("records"):
        who = {name: row[name] for name in ("group", "age", "participant") if name in row}
        b, tp, d, rb, re, rl = six = by_hand(row["draw"], row["biomarker"], **who)
        peak, change = b + rb * tp, b + rb * tp - re * d
        derived = [tp + d, peak, change, 4 * 2**b, 4 * 2**peak, 4 * 2**change, 1 / re, 1 / rl]
        derived += [2 ** (rb * tp), 2 ** (-re * d)]
        np.testing.assert_allclose([row[n] for n in SIX + DERIVED], six + derived, rtol=1e-12)


def test_summaries_are_those_of_the_draws(known_fit, monkeypatch):
    options = {"level": "participant", "participants": [606, 101, 303]}
    draws = posterior_parameters(known_fit, summary=False, **options)
    monkeypatch.setattr(effects, "_CHUNK_VALUES", 7000)
    table = posterior_parameters(known_fit, probs=(0.2, 0.9), **options)
    statistics = ["mean", "median", "sd", "lower", "upper"]
    assert list(table) == ["participant", "biomarker", "group", "age", "parameter", *statistics]
    assert table["parameter"].tolist() == (SIX + DERIVED) * 6
    groups = draws.groupby(["participant", "biomarker"], observed=True)
    for row in table.to_dict("records"):
        x = groups.get_group((row["participant"], row["biomarker"]))[row["parameter"]]
        expected = [x.mean(), x.median(), x.std(), x.quantile(0.2), x.quantile(0.9)]
        if row["parameter"].endswith("half_life"):
            expected[0] = expected[2] = np.nan
        np.testing.assert_allclose([row[name] for name in statistics], expected, rtol=1e-10)


def test_derived_quantities_can_be_left_out(known_fit):
    assert posterior_parameters(known_fit, derived=False)["parameter"].tolist() == SIX * 2


def test_regression_reports_coefficients_and_factors(known_fit):
    draws = posterior_parameters(known_fit, "regression", summary=False)
    assert list(draws) == [
        *("draw", "covariate", "term", "design_column", "level", "reference_level", "parameter"),
        *("effect_scale", "coefficient", "multiplicative_effect"),
    ]
    table = posterior_parameters(known_fit, "regression")
    table = table.set_index(["covariate", "parameter", "quantity"])
    assert len(table) == 2 * 6 * 2
    for at, covariate in enumerate(["group=Primed (vs Naive)", "age"]):
        for name in SIX:
            beta = known_fit.posterior.stacked(f"beta_{name}")[:, at]
            factor = 2**beta if name == "baseline" else np.exp(beta)
            own = draws[(draws["covariate"] == covariate) & (draws["parameter"] == name)]
            for quantity, values in {"coefficient": beta, "multiplicative_effect": factor}.items():
                np.testing.assert_allclose(own[quantity], values)
                assert table.loc[(covariate, name, quantity), "mean"] == pytest.approx(
                    values.mean()
                )


@pytest.mark.parametrize("summary", [True, False])
def test_regression_is_empty_without_covariates(make_fit, known_fit, small_study, summary):
    fit = make_fit(prepare_data(small_study, lower_limit=32, upper_limit=512))
    table = posterior_parameters(fit, "regression", summary=summary)
    assert table.empty
    assert list(table) == list(posterior_parameters(known_fit, "regression", summary=summary))


def test_covariates_act_only_on_the_chosen_parameters(make_fit, small_study):
    prepared = prepare_data(
        small_study, "~ group", covariate_parameters="boost_rate", lower_limit=32, upper_limit=512
    )
    table = posterior_parameters(make_fit(prepared), "profile", derived=False)
    values = table.groupby(["biomarker", "parameter"], observed=True)["median"].nunique()
    assert set(values[values > 1].index.get_level_values("parameter")) == {"boost_rate"}


def test_a_failed_fit_warns(make_fit, known_fit):
    with pytest.warns(ConvergenceWarning):
        posterior_parameters(make_fit(known_fit.prepared, diverging=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": "individual"}, "`level` must be one of"),
        ({"newdata": pd.DataFrame({"age": [1]})}, "`newdata` does not apply"),
        ({"participants": [101]}, "`participants` does not apply"),
        ({"level": "participant", "participants": [1]}, "not among"),
        ({"derived": 1}, "`derived`"),
        ({"summary": False, "max_rows": 10}, "3,200 rows"),
    ],
)
def test_bad_options_are_refused(known_fit, options, message):
    with pytest.raises(InputError, match=message):
        posterior_parameters(known_fit, **options)


def test_prepared_data_are_not_a_fit(known_fit):
    with pytest.raises(InputError, match="fit_epikinetics"):
        posterior_parameters(known_fit.prepared)
