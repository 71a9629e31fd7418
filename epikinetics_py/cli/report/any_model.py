"""The sections that every model's report has."""

import platform
import re
from dataclasses import replace
from functools import partial
from importlib.metadata import version

import epikinetics_py as ek
from epikinetics_py.cli.report.blocks import Blocks, Columns, Export, Facts, Figure, Text
from epikinetics_py.cli.report.disclosure import build_date_mask
from epikinetics_py.cli.report.request import COMMAND, Request
from epikinetics_py.cli.report.wording import estimates, figures, number, tabulate
from epikinetics_py.loading import AnyFit
from epikinetics_py.messages import join_messages

_ALGORITHMS = {"hmc": "Hamiltonian Monte Carlo", "nuts": "the No-U-Turn sampler"}


def verdict(fit: AnyFit, request: Request) -> Blocks:
    """Whether the numbers can be trusted."""
    diagnosis = ek.diagnose_epikinetics(fit, quiet=True)
    if diagnosis.converged:
        yield Text(diagnosis.verdict, "passed")
    else:
        yield Text("The fit failed its convergence checks. Do not rely on its numbers.", "failed")
        # A participant's own effect has their id in its label.
        own = "|".join(fit.posterior.own_effects)
        hidden = re.compile(rf"\b({own})\[.*\]", re.DOTALL)
        hide = own and not request.participant_ids
        yield Text(" ".join(hidden.sub(r"\1", p) if hide else p for p in diagnosis.problems))
        yield Text(join_messages(diagnosis.remedies))
    facts = {k: fact for k, fact in diagnosis.facts().items() if k not in ("Verdict", "Remedy")}
    yield Facts(facts)
    if not diagnosis.converged:
        mask_dates = build_date_mask(fit, request)  # The labels of periods can hold dates.
        coords = {dim: [*map(mask_dates, labels)] for dim, labels in fit.posterior.coords.items()}
        masked = replace(fit, posterior=replace(fit.posterior, coords=coords))
        draw = partial(ek.plot_trace, fit if coords == fit.posterior.coords else masked)
        yield Figure("trace", "Each chain's draws, in order.", draw)
    yield Export("convergence", diagnosis.chains)


def computation(fit: AnyFit) -> str:
    """Describe the sampling, for a methods paragraph."""
    run = fit.computation
    chains = f"{run['chains']} chains" if run["chains"] > 1 else "one chain"
    return (
        f"The model was fitted with epikinetics-py {run['package_version']} and Stan ("
        f"{_format_backend(fit)}), by {_ALGORITHMS[run['algorithm']]} in {chains}, giving "
        f"{fit.posterior.size:,} draws after warm-up. Convergence was judged by rank-normalised "
        "split R-hat, bulk and tail effective sample sizes (ESS), divergences and E-BFMI, and "
        f"the fit {'passed' if fit.converged else 'failed'} these checks. Each result was computed "
        "draw by draw, and is given as its posterior median and central 95% credible interval."
    )


def _format_backend(fit: AnyFit) -> str:
    run = fit.computation
    cmdstan_version = run["cmdstan_version"]
    return f"CmdStan {cmdstan_version}" if cmdstan_version else f"stanli {run['stanli_version']}"


def parameters(fit: AnyFit) -> Blocks:
    """Every parameter, for the reader who asks."""
    summary = fit.summary()
    columns: Columns = {
        "Parameter": summary["variable"],
        "Median": estimates(summary),
        "R-hat": figures(summary["rhat"], "{:.3f}".format),
        "Bulk ESS": figures(summary["ess_bulk"], number),
        "Tail ESS": figures(summary["ess_tail"], number),
    }
    yield tabulate("The model's parameters", columns, folded=True)
    yield Export("summary", summary)


def reproduction(fit: AnyFit, request: Request) -> Blocks:
    """The commands, seed and versions."""
    run = fit.computation
    if COMMAND in run:
        yield Text(
            "This command repeats the fit. Run it in a folder that holds any files it names."
        )
        yield Text(run[COMMAND], "command")
    else:
        yield Text(f"The fit was made in Python. The same call with seed={fit.seed} repeats it.")
    if request.command:
        yield Text("This command makes the report from the saved fit.")
        yield Text(request.command, "command")
    libraries = [f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "plotnine")]
    yield Facts(
        {
            "Seed": str(fit.seed),
            "Fitted with": f"epikinetics-py {run['package_version']}, {_format_backend(fit)}",
            "Reported with": f"epikinetics-py {ek.__version__}, "
            f"Python {platform.python_version()}, {', '.join(libraries)}",
        }
    )
    yield Text(
        "A seed gives the very same draws only with the same versions and kind of processor. "
        "Otherwise results differ by Monte Carlo error.",
        "note",
    )
