"""Fitting the kinetics model."""

from pathlib import Path
from typing import Any

from epikinetics_py.checks import check_count, check_flag
from epikinetics_py.engine.backends.cmdstan_build import compile_program
from epikinetics_py.engine.options import SamplerOptions
from epikinetics_py.errors import InputError, warn
from epikinetics_py.files import PathLike
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.prepared import PreparedData, prepared_of

_MOST_CELLS = 5_000_000


def fit_epikinetics(
    model_data: PreparedData,
    *,
    chains: int = 4,
    parallel_chains: int | None = None,
    threads_per_chain: int = 1,
    iter_warmup: int | None = None,
    iter_sampling: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int = 10,
    algorithm: str | None = None,
    backend: str = "embedded",
    checkpoint: PathLike | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> KineticsFit:
    """Fit the kinetics model, sampling until it has converged.

    A fit that fails its convergence checks is still returned, and gives a `ConvergenceWarning`
    wherever it is used.

    Parameters
    ----------
    model_data
        The result of `prepare_data`.
    chains, parallel_chains
        The number of chains, and how many run at once: by default, one on each usable core.
    threads_per_chain
        Taken so that R scripts carry over. Each chain uses one thread, so more only warn.
    iter_warmup
        Each chain's iterations of warm-up. The default is usually enough.
    iter_sampling
        Each chain's draws. By default, as many as it takes to pass the checks.
    adapt_delta
        The acceptance rate that the step size is tuned to. By default it is tuned to 0.8, and
        after a divergence sampling starts again with a shorter step.
    max_treedepth
        An iteration takes fewer than ``2**max_treedepth`` leapfrog steps.
    algorithm
        ``"hmc"`` takes paths of a tuned length, and ``"nuts"`` chooses each one's. By default,
        ``"hmc"`` where there are participant effects, since it is then somewhat faster.
    backend
        ``"embedded"`` runs Stan in this process, with no download or compiler. ``"cmdstan"`` runs
        CmdStan's own NUTS and adaptation, and on first use installs CmdStan and compiles.
    checkpoint
        A file that records progress. After an interruption, the same call resumes from it and
        gives the same draws. It is kept when the fit ends.
    seed
        The same seed gives the same draws, on any number of cores. By default it is the
        checkpoint's, or a new one. It is kept as ``fit.seed``.
    progress
        Show progress on standard error.

    Examples
    --------
    >>> fit = fit_epikinetics(prepare_data(simulate_cohort(seed=1)), seed=1)  # doctest: +SKIP
    >>> fit.summary()  # doctest: +SKIP
    """
    from epikinetics_py.engine.sampling import sample

    if isinstance(model_data, PreparedData) and type(model_data) is not PreparedData:
        raise InputError(
            "{@model_data} also holds infections. Fit both with fit_protection, or the retained "
            "samples alone with fit_epikinetics(model_data.kinetics)."
        )
    if not isinstance(model_data, PreparedData):
        raise InputError(
            "{@model_data} must come from prepare_data, but is a {type_name}.",
            type_name=type(model_data).__name__,
        )
    options = SamplerOptions.checked(
        seed=seed,
        chains=chains,
        parallel_chains=parallel_chains,
        iter_warmup=iter_warmup,
        iter_sampling=iter_sampling,
        adapt_delta=adapt_delta,
        max_treedepth=max_treedepth,
        algorithm=algorithm,
        backend=backend,
        checkpoint=checkpoint,
        progress=progress,
    )
    check_before_fitting(model_data)
    if check_count(threads_per_chain, "threads_per_chain") > 1:
        warn(
            "Each chain will use one thread: Stan's threads lose its vectorised arithmetic, and a "
            "second gains little or nothing. Leave out {@threads_per_chain}."
        )
    fit = KineticsFit(posterior=sample(model_data.as_model(), options), prepared=model_data)
    fit.warn_if_unconverged()
    return fit


def check_before_fitting(prepared: PreparedData) -> None:
    """Refuse data that need a limit, or whose covariates' effects would not fit in memory."""
    prepared.check_fittable()
    cells = len(prepared.participants) * len(prepared.biomarkers)
    if (cells := cells * len(prepared.design.names)) > _MOST_CELLS:
        raise InputError(
            "Participants times biomarkers times design columns is {cells:,}, and can be at most "
            "{most_cells:,}. Use fewer covariates, or fit the biomarkers in batches.",
            cells=cells,
            most_cells=_MOST_CELLS,
        )


def stan_data(x: object) -> dict[str, Any]:
    """Return what Stan is given of prepared data or a fit. ``stan/`` describes it.

    The sampler's coordinates, which each fit finds for itself, are not included.

    Examples
    --------
    >>> stan_data(prepared)["N_exact"]  # doctest: +SKIP
    """
    return prepared_of(x).as_model().stan_data()


def compile_epikinetics_model(
    *, force_recompile: bool = False, quiet: bool = True, cache_dir: PathLike | None = None
) -> Path:
    """Compile the kinetics model for ``backend="cmdstan"``, and return the executable's path.

    CmdStan is installed if there is none. The default backend needs neither. Fits look only in the
    usual cache, which ``EPIKINETICS_CACHE_DIR`` moves; ``cache_dir`` builds a separate copy.

    Examples
    --------
    >>> compile_epikinetics_model(quiet=False)  # doctest: +SKIP
    """
    force, quiet = check_flag(force_recompile, "force_recompile"), check_flag(quiet, "quiet")
    return compile_program("kinetics", force=force, quiet=quiet, cache_dir=cache_dir).path
