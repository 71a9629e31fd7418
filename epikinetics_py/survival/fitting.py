"""Fitting the survival model."""

from epikinetics_py.checks import Numbers
from epikinetics_py.engine.options import SamplerOptions
from epikinetics_py.files import PathLike
from epikinetics_py.survival.fit import SurvivalFit
from epikinetics_py.survival.prepared import SurvivalData, check_prepared
from epikinetics_py.survival.priors import SurvivalPriors


def fit_survival(
    prepared: SurvivalData,
    *,
    breaks: Numbers | str | None = None,
    priors: SurvivalPriors | None = None,
    chains: int = 4,
    parallel_chains: int | None = None,
    iter_warmup: int | None = None,
    iter_sampling: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int = 10,
    algorithm: str | None = None,
    backend: str = "embedded",
    checkpoint: PathLike | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> SurvivalFit:
    """Fit proportional hazards on an exponential or piecewise-exponential baseline, in Stan.

    It warns where the prior limits an estimate, as it does for a group with no events. The
    options from ``chains`` on are the sampler's, and `fit_epikinetics` describes them.

    Parameters
    ----------
    prepared
        The result of `prepare_survival_data`.
    breaks
        The increasing times at which the baseline hazard may change, in the data's unit (days,
        for dates). An empty list makes it constant. By default, those of ``prepared``, which
        were chosen from the data unless ``with_model`` set others. ``"auto"`` chooses again.
    priors
        From `survival_priors`. The defaults do not depend on the unit of time.

    Examples
    --------
    >>> fit = fit_survival(prepared, breaks=[90, 180], seed=1)  # doctest: +SKIP
    >>> hazard_ratios(fit)  # doctest: +SKIP
    """
    from epikinetics_py.engine.sampling import sample

    prepared = check_prepared(prepared).with_model(breaks=breaks, priors=priors)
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
    fit = SurvivalFit(posterior=sample(prepared.as_model(), options), prepared=prepared)
    fit.warn_if_unconverged()
    fit.warn_if_prior_matters()
    return fit
