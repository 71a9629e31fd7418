"""Fitting the joint model."""

from typing import Any

from epikinetics_py.engine.options import SamplerOptions
from epikinetics_py.files import PathLike
from epikinetics_py.kinetics.fitting import check_before_fitting
from epikinetics_py.protection.fit import ProtectionFit
from epikinetics_py.protection.prepared import ProtectionData, check_prepared
from epikinetics_py.survival.priors import SurvivalPriors


def fit_protection(
    prepared: ProtectionData,
    *,
    breaks: Any = None,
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
) -> ProtectionFit:
    """Fit the titres and the infections together, in Stan.

    The hazard is ``h0(t) exp(x gamma + alpha (mu(t) - centre))``, where ``mu`` is the person's
    latent log2 titre, and ``alpha`` is reported as ``log_hazard_ratio_per_doubling``. The options
    from ``chains`` on are the sampler's, and `fit_epikinetics` describes them.

    Parameters
    ----------
    prepared
        The result of `prepare_protection_data`.
    breaks
        When ``h0`` may change: dates on the calendar, or else days since exposure. An empty list
        makes it constant. By default, those of ``prepared``, which were chosen from the data
        unless ``with_model`` set others. ``"auto"`` chooses again.
    priors
        The hazard's, from `protection_priors`. The curve's go to `prepare_data`.

    Examples
    --------
    >>> fit = fit_protection(prepared, seed=1)  # doctest: +SKIP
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
    check_before_fitting(prepared)
    fit = ProtectionFit(posterior=sample(prepared.as_model(), options), prepared=prepared)
    fit.warn_if_unconverged()
    fit.warn_if_prior_matters()
    return fit
