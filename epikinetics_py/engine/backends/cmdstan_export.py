"""A fit in CmdStan's own format, for cmdstanpy and CmdStan's tools.

A fit is put together from several runs of Stan, in coordinates of no interest, and keeps none of
their files. These functions write its draws out again as one run of the model's own variables.
"""

import json
import os
import shutil
import weakref
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING

import numpy as np

from epikinetics_py.engine.backends.cmdstan_install import EXE, find_toolchain
from epikinetics_py.engine.backends.cmdstan_processes import run_process
from epikinetics_py.engine.backends.embedded import STAN_VERSION
from epikinetics_py.engine.fit import Fit, check_fit
from epikinetics_py.engine.traces import SAMPLE_STATS

if TYPE_CHECKING:
    from cmdstanpy import CmdStanMCMC


def cmdstan_fit(x: Fit) -> "CmdStanMCMC":
    """Return a fit's draws as cmdstanpy's own object, with elements numbered and not labelled.

    Its CSV files are temporary: keep them with its ``save_output_files``. Its ``summary`` and
    ``diagnose`` need cmdstanpy to know where a CmdStan is.

    Examples
    --------
    >>> cmdstan_fit(fit).stan_variable("population_baseline").shape  # doctest: +SKIP
    (4000, 3)
    """
    from cmdstanpy import CmdStanMCMC, disable_logging

    check_fit(x).warn_if_unconverged()
    folder = Path(mkdtemp(prefix="epikinetics-"))
    try:
        files = _write(x, folder)
        with disable_logging():
            result = CmdStanMCMC.from_files(files, [_config_of(file) for file in files])
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    return result


def cmdstan_report(fit: Fit) -> str:
    """What CmdStan's ``diagnose`` says of a fit."""
    toolchain, environment = find_toolchain(), dict(os.environ)
    if library_directory := toolchain.windows_library_directory:
        environment["PATH"] = os.pathsep.join([str(library_directory), environment["PATH"]])
    with TemporaryDirectory(prefix="epikinetics-") as folder:
        return run_process(
            [
                toolchain.cmdstan / "bin" / f"diagnose{EXE}",
                *(file.name for file in _write(fit, Path(folder))),
            ],
            cwd=Path(folder),
            environment=environment,
            failure="CmdStan's diagnose failed:",
        )


def _config_of(file: Path) -> Path:
    return file.with_name(f"{file.stem}_config.json")


def _write(fit: Fit, folder: Path) -> list[Path]:
    posterior = fit.posterior
    header = list(SAMPLE_STATS)
    for name, values in posterior.variables.items():
        cells = np.ndindex(values.shape[:1:-1])  # Stan's first index changes fastest.
        header += [".".join([name, *(str(i + 1) for i in cell[::-1])]) for cell in cells]
    draws = posterior.size // posterior.chains
    stan_version = posterior.run["cmdstan_version"] or STAN_VERSION
    parts = zip(("major", "minor", "patch"), stan_version.split("."), strict=False)
    about = {f"stan_{part}_version": number for part, number in parts}
    method = {
        "method": "sample",
        "algorithm": "hmc",
        "num_samples": draws,
        "num_warmup": 0,
        "thin": 1,
        "max_depth": posterior.run["max_treedepth"],
    }
    files = [folder / f"{fit.model}_{chain + 1}.csv" for chain in range(posterior.chains)]
    for chain, file in enumerate(files):
        blocks = [posterior.sample_stats[name][chain] for name in SAMPLE_STATS.values()]
        blocks += [x[chain].reshape(draws, -1, order="F") for x in posterior.variables.values()]
        lines = [f"# {key} = {value}" for key, value in (method | {"id": chain + 1}).items()]
        lines += [",".join(header), "# Adaptation terminated"]
        lines += [
            f"# Step size = {posterior.run['step_size']}",
            "# No free parameters for unit metric",
        ]
        table, top = np.column_stack(blocks), "\n".join(lines)
        # cmdstanpy finds the end of the draws by the comments that follow them.
        np.savetxt(file, table, "%.9g", ",", header=top, footer="#\n# Not timed\n#", comments="")
        config = {**about, "model_name": fit.model, "id": chain + 1, "method_config": method}
        _config_of(file).write_text(json.dumps(config))
    return files
