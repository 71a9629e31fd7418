import re

import pandas as pd
import pytest
from matplotlib.image import imread

from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.individual_plots import plot_individual, save_individual_plots
from epikinetics_py.kinetics.prepare import prepare_data

SMALL = {"dpi": 30, "ndraws": 20}


def test_a_fit_and_its_prediction_give_the_same_plot(known_fit):
    direct = plot_individual(known_fit, "202", times=range(151))
    everyone = known_fit.predict(type="individual", ndraws=500)
    pd.testing.assert_frame_equal(direct.data, plot_individual(everyone, 202).data)
    assert direct.labels.title == "Participant 202"
    assert direct.data["panel"].cat.categories.tolist() == ["Ancestral", "Variant"]


def test_curves_run_to_the_participants_own_last_visit(known_fit):
    last = known_fit.prepared.observations.groupby("participant", observed=True)[
        "time_since_exposure"
    ].max()
    for participant in (last.idxmin(), last.idxmax()):
        assert plot_individual(known_fit, participant).data["time"].max() == last[participant]


def test_a_biomarker_that_was_not_measured_still_has_its_curve(make_fit, small_study):
    study = small_study.query("pid != 101 or titre_type != 'Variant'")
    fit = make_fit(prepare_data(study, lower_limit=32, upper_limit=512))
    (ax,) = plot_individual(fit, 101, biomarkers="Variant").draw().axes
    assert len(ax.lines) == 1


def test_only_one_fitted_individual_can_be_plotted(known_fit):
    one = known_fit.predict(type="individual", participants=101)
    for arguments, options, message in [
        ((known_fit, [101, 202]), {}, "one id"),
        ((known_fit, None), {}, "one id"),
        ((one, 202), {}, "not among 101"),
        ((one, 101), {"times": [1]}, "`times` does not apply"),
        ((one, 101), {"scale": "model"}, "`scale` does not apply"),
        ((known_fit.predict(), 101), {}, "not a 'population' prediction"),
    ]:
        with pytest.raises(InputError, match=message):
            plot_individual(*arguments, **options)


def test_files_have_safe_names_that_do_not_depend_on_the_choice(make_fit, small_study, tmp_path):
    ids = small_study["pid"].astype(str).replace({"101": "../a b", "202": "a/b"})
    fit = make_fit(prepare_data(small_study.assign(pid=ids), lower_limit=32, upper_limit=512))
    folder = tmp_path / "My Study" / "plots"
    written = save_individual_plots(fit, folder, participants="a/b", width=6, height=4, **SMALL)
    written += save_individual_plots(fit, folder, participants="../a b", **SMALL)
    assert written == [folder / "a_b-1.png", folder / "a_b.png"]
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(written)
    assert imread(written[0]).shape[:2] == (120, 180)


def test_a_multipage_pdf_has_a_page_each(known_fit, tmp_path):
    prediction = known_fit.predict(type="individual", participants=[101, 303], ndraws=20)
    (path,) = save_individual_plots(prediction, tmp_path, format="pdf", multipage=True)
    assert path.name == "individual-trajectories.pdf"
    assert len(re.findall(rb"/Type /Page\b", path.read_bytes())) == 2
    assert b"/Type3" not in path.read_bytes()


def test_an_existing_file_stops_everything_unless_overwriting(known_fit, tmp_path):
    existing = tmp_path / "606.png"
    existing.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        save_individual_plots(known_fit, tmp_path, **SMALL)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    save_individual_plots(known_fit, tmp_path, participants=606, overwrite=True, **SMALL)
    assert existing.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"multipage": True}, "format='pdf'"),
        ({"multipage": True, "format": "pdf", "file": "../x.pdf"}, "`file` must be a name"),
        ({"file": "x.pdf"}, "`file` does not apply"),
        ({"format": "jpg"}, "`format`"),
        ({"participants": [1]}, "not among"),
        ({"width": 800}, "inches"),
        ({"dpi": 1e5}, "pixels"),
        ({"central": "mode"}, "`central`"),
    ],
)
def test_bad_options_leave_no_folder(known_fit, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        save_individual_plots(known_fit, tmp_path / "plots", **options)
    assert not list(tmp_path.iterdir())
