"""What all the answers have in common."""

import io
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest
from matplotlib.text import Text

import epikinetics_py as ek

ANSWERS = {
    "threshold": partial(ek.time_to_threshold, threshold=150),
    "share": partial(ek.share_above, threshold=150, times=[0, 9, 90, 400]),
    "cohort share": partial(ek.share_above, threshold=150, times=28, by="cohort"),
    "contrast": partial(ek.contrast, threshold=150, times=[0, 9, 90]),
    "cohort": ek.cohort_trajectory,
    "peak": ek.peak_against_waning_change,
}
every_answer = pytest.mark.parametrize("answer", ANSWERS.values(), ids=ANSWERS)


def words(plot):
    """Render a plot, and return all its text."""
    figure = plot.draw()
    figure.savefig(io.BytesIO(), dpi=30)
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


@every_answer
@pytest.mark.parametrize("formula", ["~ 1", "~ age", "~ group + age"])
def test_answers_work_with_any_covariates(fit_of, answer, formula):
    result = answer(fit_of(formula), ndraws=30)
    table = result.data
    assert len(table)
    assert ((table["lower"] <= table["median"]) & (table["median"] <= table["upper"])).all()
    assert result.statement in repr(result)
    assert result.statement[:20] in words(result.plot())


@pytest.mark.parametrize(
    ("answer", "options", "expected"),
    [
        (partial(ek.time_to_threshold, threshold=20), {}, "Hollow points"),
        (partial(ek.time_to_threshold, threshold=1e6), {}, "count as 0"),
        (partial(ek.time_to_threshold, threshold=1e6), {"quantity": "rises_above"}, "Arrows"),
        (partial(ek.time_to_threshold, threshold=900, type="individual"), {}, "Participant 606"),
        (
            partial(
                ek.time_to_threshold,
                threshold=900,
                newdata=pd.DataFrame({"group": "Naive", "age": range(20, 60)}),
            ),
            {},
            "in order of their median",
        ),
        (ANSWERS["share"], {}, "Dashed lines"),
        (partial(ek.share_above, threshold=40, times=[900, 950]), {}, "Ancestral"),
        (partial(ek.contrast, threshold=2500), {"type": "ratio"}, "Late waning half-life"),
        (partial(ek.contrast, of="Variant", against="Ancestral"), {"type": "difference"}, "Primed"),
        (ek.covariate_effects, {}, "age, per 10"),
        (ek.cohort_trajectory, {}, "People"),
        (partial(ek.cohort_trajectory, exposure_shift=[0, 30]), {}, "30 days earlier"),
        (partial(ek.cohort_trajectory, dates="2024-06-01"), {}, "averages 6 people"),
        (
            partial(
                ek.cohort_trajectory,
                dates="2024-03-01",
                exposure_shift=[-90, 0, 60],
                people="varying",
            ),
            {},
            "exposure is earlier",
        ),
    ],
)
def test_plots_explain_themselves(known_fit, answer, options, expected):
    assert expected in words(answer(known_fit, ndraws=30).plot(**options))


def test_a_loaded_fit_answers_without_stan(known_fit, tmp_path):
    known_fit.save(tmp_path / "fit.nc")
    calls = [
        "time_to_threshold(fit, 900, type='individual')",
        "share_above(fit, 900, ndraws=9)",
        "contrast(fit, threshold=900)",
        "cohort_trajectory(fit, ndraws=9)",
        "covariate_effects(fit)",
        "peak_against_waning_change(fit)",
    ]
    script = [
        "import sys; sys.modules['cmdstanpy'] = sys.modules['rattler'] = None",
        "import epikinetics_py as ek; fit = ek.load_fit('fit.nc')",
        *(f"print(ek.{call}.data['median'].sum())" for call in calls),
    ]
    command = [sys.executable, "-c", "\n".join(script)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = [eval(call, vars(ek) | {"fit": known_fit}).data["median"].sum() for call in calls]
    assert list(map(float, done.stdout.split())) == pytest.approx(expected)


@every_answer
def test_a_failed_fit_says_so_everywhere(fit_of, answer):
    with pytest.warns(ek.ConvergenceWarning):
        result = answer(fit_of(diverging=True), ndraws=5)
    for text in (repr(result), result._repr_html_(), result.plot().labels.caption):
        assert "Not reliable" in text


def test_labels_stay_text(fit_of, small_study):
    names = {"Naive": "<b>x</b>", "Primed": r"$\bad_$"}
    data = small_study.assign(group=small_study["group"].map(names))
    result = ek.contrast(fit_of("~ group", data), times=9)
    assert "&lt;b&gt;x" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert r"\bad_" in words(result.plot())


def test_a_covariate_is_never_overwritten(fit_of, small_study):
    with pytest.raises(ek.InputError, match="'threshold' has the name of a column"):
        ek.time_to_threshold(
            fit_of("~ threshold", small_study.rename(columns={"age": "threshold"})), 40
        )


@every_answer
def test_prepared_data_are_not_a_fit(known_fit, answer):
    with pytest.raises(ek.InputError, match="fit_epikinetics"):
        answer(known_fit.prepared)
