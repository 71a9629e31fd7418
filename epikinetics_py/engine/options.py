"""The sampler's settings, as every fitting function takes them."""

import os
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from epikinetics_py.checks import (
    MAX_SEED,
    check_choice,
    check_count,
    check_flag,
    check_number,
    check_seed,
)
from epikinetics_py.engine.checkpoint import read_checkpoint_seed
from epikinetics_py.errors import InputError
from epikinetics_py.files import PathLike, check_destination
from epikinetics_py.messages import Argument

_DEEPEST = 15
_FEWEST_DRAWS = 8  # R-hat needs four in each half of a chain.


@dataclass(frozen=True)
class SamplerOptions:
    """Checked settings. None leaves the choice to the sampler; see `fit_epikinetics` for each."""

    seed: int
    chains: int
    parallel_chains: int
    iter_warmup: int | None
    iter_sampling: int | None
    adapt_delta: float | None
    max_treedepth: int
    algorithm: str | None
    backend: str
    checkpoint: Path | None
    progress: bool

    @property
    def settings(self) -> dict[str, Any]:
        """The options other than ``seed`` on which the draws depend."""
        excluded = ("seed", "parallel_chains", "checkpoint", "progress")
        return {name: value for name, value in asdict(self).items() if name not in excluded}

    @classmethod
    def checked(
        cls,
        *,
        seed: int | None,
        chains: int,
        parallel_chains: int | None,
        iter_warmup: int | None,
        iter_sampling: int | None,
        adapt_delta: float | None,
        max_treedepth: int,
        algorithm: str | None,
        backend: str,
        checkpoint: PathLike | None,
        progress: bool,
    ) -> Self:
        seed = check_seed(seed)
        chains = check_count(chains, "chains")
        if parallel_chains is None:
            parallel_chains = min(chains, usable_cores())
        if check_count(parallel_chains, "parallel_chains") > chains:
            raise InputError(
                "{@parallel_chains} ({parallel_chains}) cannot be more than {@chains} ({chains}).",
                parallel_chains=parallel_chains,
                chains=chains,
            )
        if iter_warmup is not None:
            iter_warmup = check_count(iter_warmup, "iter_warmup")
        if iter_sampling is not None:
            iter_sampling = check_count(iter_sampling, "iter_sampling")
            check_number(iter_sampling, "iter_sampling", at_least=_FEWEST_DRAWS)
        if adapt_delta is not None:
            adapt_delta = check_number(adapt_delta, "adapt_delta")
            if not 0 < adapt_delta < 1:
                raise InputError(
                    "{@adapt_delta} must lie between 0 and 1, not {adapt_delta:g}.",
                    adapt_delta=adapt_delta,
                )
        if check_count(max_treedepth, "max_treedepth") > _DEEPEST:
            raise InputError(
                "{@max_treedepth} can be at most {deepest}, not {max_treedepth}.",
                deepest=_DEEPEST,
                max_treedepth=max_treedepth,
            )
        if algorithm is not None:
            check_choice(algorithm, "algorithm", ("hmc", "nuts"))
        check_choice(backend, "backend", ("embedded", "cmdstan"))
        if backend == "cmdstan" and algorithm == "hmc":
            raise InputError(
                "{backend} runs only NUTS. Omit {@algorithm}.", backend=Argument("backend", backend)
            )
        if checkpoint is not None:
            if not isinstance(checkpoint, str | os.PathLike) or checkpoint == "":
                raise InputError(
                    "{@checkpoint} must be a file path or None, not {checkpoint!r}.",
                    checkpoint=checkpoint,
                )
            checkpoint = check_destination(checkpoint, overwrite=True).resolve()
            seed = read_checkpoint_seed(checkpoint) if seed is None else seed
        return cls(
            seed=secrets.randbelow(MAX_SEED) if seed is None else seed,
            chains=chains,
            parallel_chains=int(parallel_chains),
            iter_warmup=iter_warmup,
            iter_sampling=iter_sampling,
            adapt_delta=adapt_delta,
            max_treedepth=int(max_treedepth),
            algorithm=algorithm,
            backend=backend,
            checkpoint=checkpoint,
            progress=check_flag(progress, "progress"),
        )


def usable_cores() -> int:
    """The cores that this process may run on, within its CPU affinity and cgroup quota."""
    from loky import cpu_count

    return int(cpu_count())
