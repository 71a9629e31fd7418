"""What `fit_many` returns, reuses and refuses. Threads keep these fits in this process."""

import gc
import pickle
import warnings
import weakref
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import epikinetics_py as ek
from epikinetics_py.studies import store, task
from epikinetics_py.studies.store import Store
from epikinetics_py.studies.task import fingerprint, seed_for

pytestmark = [
    pytest.mark.stan,
    pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning"),
]


class Recording(ThreadPoolExecutor):
    """Keeps what a cluster would have been sent."""

    def __init__(self, threads=1):
        super().__init__(threads)
        self.sent = []

    def submit(self, fn, job):
        self.sent.append(pickle.dumps(job))
        return super().submit(fn, pickle.loads(self.sent[-1]))

    @property
    def names(self):
        return [pickle.loads(job).name for job in self.sent]


@pytest.fixture
def run(driver):
    def fit_many(datasets, threads=1, **options):
        with Recording(threads) as executor:
            fit_many.executor = executor
            return ek.fit_many(datasets, executor=executor, **driver.SHORT | options)

    return fit_many


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_fit_depends_on_its_name_and_the_seed_alone(run, driver, assert_same_draws):
    data = driver.trial(1)
    many = run({"b": data, "a": data, "c": driver.cohort(1)}, threads=3, seed=5)
    assert list(many) == ["b", "a", "c"]
    assert [fit.model for fit in many.values()] == ["survival", "survival", "kinetics"]
    assert many["a"].seed != many["b"].seed
    assert_same_draws(run({"a": data}, seed=5), {"a": many["a"]})
    seed = many.status.set_index("name").loc["a", "seed"]
    assert_same_draws({"a": ek.fit_survival(data, seed=seed, **driver.SHORT)}, {"a": many["a"]})


def test_a_rerun_without_a_seed_makes_only_what_is_missing(run, driver, tmp_path):
    first = run({"a": driver.trial(1)}, out=tmp_path / "new" / "fits")
    assert str(tmp_path).encode() not in run.executor.sent[0]
    before = contents(first.folder)
    second = run({"b": driver.trial(2), "a": driver.trial(1)}, out=first.folder, parallel_chains=2)
    assert run.executor.names == ["b"]
    assert second.seed == first.seed
    assert second.status["reused"].tolist() == [False, True]
    assert before.items() < contents(first.folder).items()


def test_a_stale_fit_is_neither_reused_nor_replaced_unasked(run, driver, tmp_path, monkeypatch):
    data, other = driver.trial(1), {"kept": driver.trial(3)}
    old = run({"a": data} | other, out=tmp_path, seed=1)
    before = contents(tmp_path)

    def refused(why, changed=data, **options):
        with pytest.raises(ek.InputError, match=f"(?s)'a': it was made with {why}.*overwrite"):
            run({"new": data, "a": changed}, out=tmp_path, **options)
        assert not run.executor.sent
        assert contents(tmp_path) == before

    refused("other data", driver.trial(2))
    refused("other data, model options", data.with_model(breaks=[20]))
    refused("another seed", seed=2)
    refused("other sampler settings", iter_sampling=21)
    with monkeypatch.context() as patch:
        patch.setattr(task, "version", lambda _: "99")
        refused("another version")
    with monkeypatch.context() as patch:
        patch.setattr(store, "hash_program", lambda _: "edited")
        refused("another Stan program")

    new = run({"a": driver.trial(2)} | other, out=tmp_path, overwrite=True)
    assert run.executor.names == ["a"]
    assert new["a"].prepared.data.equals(driver.trial(2).data)
    with pytest.raises(ek.InputError, match="replaced by another fit"):
        old["a"]

    path = tmp_path / new.status["file"][0]
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ek.InputError, match="damaged"):
        run({"a": driver.trial(2)}, out=tmp_path)


def test_the_fingerprint_sees_rows_options_and_priors():
    table = ek.simulate_cohort(participants=4, lower_limit=None, upper_limit=None, seed=1)
    nudged = table.assign(value=table["value"].where(table.index != 3, lambda x: x * (1 + 1e-12)))
    variants = [
        ek.prepare_data(table),
        ek.prepare_data(nudged),
        ek.prepare_data(table, "~ group"),
        ek.prepare_data(table, noise="student_t"),
        ek.prepare_data(table, priors=ek.epikinetics_priors(observation_sd=0.3)),
    ]
    assert len(set(map(fingerprint, variants))) == len(variants)
    assert fingerprint(ek.prepare_data(table.copy())) == fingerprint(variants[0])


class Lazy(Mapping):
    def __init__(self, size, make):
        self.size, self.make = size, make

    def __getitem__(self, name):
        return self.make(name)

    def __iter__(self):
        return iter(range(self.size))

    def __len__(self):
        return self.size


def test_failures_cost_only_themselves_and_are_tried_again_by_a_rerun(run, driver, tmp_path):
    def make(name):
        return [lambda: 1 / 0, lambda: driver.trial(1), lambda: "a table"][name]()

    with pytest.warns(ek.EpikineticsWarning) as heard:
        fits = run(Lazy(3, make), out=tmp_path)
    assert "2 of 3 fits could not be made" in str(heard[0].message)
    assert fits.status["status"].tolist() == ["failed", "unconverged", "failed"]
    assert (list(fits), 0 in fits, fits.unconverged) == ([1], False, [1])
    assert "Expected prepared data, not str" in fits.failed[2]
    assert "Failed:      0, 2" in repr(fits)
    with pytest.raises(KeyError, match="ZeroDivisionError"):
        fits[0]
    assert len(run(Lazy(3, driver.trial), out=tmp_path)) == 3
    assert run.executor.names == [0, 2]


def test_an_error_in_a_worker_is_reported(run, driver):
    with pytest.warns(ek.EpikineticsWarning, match="'huge': InputError: The draws would hold"):
        assert not run({"huge": driver.trial(1)}, iter_sampling=10**9)


def test_a_closed_executor_leaves_the_saved_fits(run, driver, tmp_path):
    run(Lazy(1, driver.trial), out=tmp_path)
    with pytest.warns(ek.EpikineticsWarning) as heard:
        fits = ek.fit_many(
            Lazy(2, driver.trial), out=tmp_path, executor=run.executor, **driver.SHORT
        )
    assert "after shutdown" in str(heard[0].message)
    assert list(fits) == [0]


def test_warnings_reach_the_caller_under_the_right_name_each_time(run, driver, tmp_path):
    datasets = {"events": driver.trial(1), "none": driver.trial(1, rate=1e-9)}
    show = warnings.showwarning
    for _ in range(2):
        with pytest.warns(ek.EpikineticsWarning) as heard:
            run(datasets, threads=2, out=tmp_path, seed=1)
        kinds = {warning.category: str(warning.message) for warning in heard}
        assert "2 of 2 fits failed the convergence checks" in kinds.pop(ek.ConvergenceWarning)
        (other,) = kinds.values()
        assert "1 of 2 fits gave warnings:\n  'none':" in other
        assert {warning.filename for warning in heard} == {__file__}
    assert warnings.showwarning is show


def test_few_data_sets_are_held_at_once(driver):
    made, held = [], []

    def make(name):
        held.append(sum(reference() is not None for reference in made))
        made.append(weakref.ref(data := driver.trial(name)))
        return data

    with ThreadPoolExecutor(1) as executor, pytest.warns(ek.EpikineticsWarning):
        # Too many draws make each fit end at once.
        ek.fit_many(Lazy(30, make), executor=executor, workers=2, iter_sampling=10**9)
    assert len(made) == 30
    assert max(held) <= 5


def test_a_temporary_folder_goes_with_the_result(run, driver):
    fits = run({"<b>../x</b>": driver.trial(1)})
    folder = fits.folder
    assert len(contents(folder)) == 1
    assert "<b>" not in fits._repr_html_()
    del fits
    gc.collect()
    assert not folder.exists()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.sets(st.text() | st.integers() | st.tuples(st.text(), st.integers()), max_size=5))
def test_any_names_have_their_own_plain_files_and_seeds(names):
    names |= {"a", "A", "../a", "a/", "CON", ".", "", "1", 1, (1,), "\u00e9", "e\u0301", "x" * 999}
    folder = Store(None)
    paths = [folder.path(name) for name in names]
    assert {path.parent for path in paths} == {folder.folder}
    assert len({path.name.lower() for path in paths}) == len(names)
    assert all(p.name.isascii() and len(p.name) < 100 and p.name[0].isalnum() for p in paths)
    assert len({seed_for(1, name) for name in names}) == len(names)
    assert folder.path(("a", np.int64(1))) == folder.path(("a", 1))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"datasets": []}, "must be a mapping"),
        ({"datasets": {}}, "must have 1 to"),
        ({"datasets": {"a": "table"}}, r"datasets\['a'\]` cannot be fitted"),
        ({"datasets": {0.5: None}}, "name 0.5 cannot be used"),
        ({"executor": "dask"}, "`executor` must be"),
        ({"workers": 0}, "`workers` must be"),
        ({"seed": -1}, "`seed` must be"),
        ({"algorithm": "nut"}, "Did you mean 'nuts'"),
        ({"out": True}, "`out` must be"),
        ({"out": __file__}, "as a folder"),
    ],
)
def test_bad_arguments_are_refused(driver, change, complaint):
    with pytest.raises(ek.InputError, match=complaint):
        ek.fit_many(**{"datasets": {"a": driver.trial(1)}} | change)
