"""The verdict on a run of the sampler, with its reasons and remedies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from epikinetics_py.engine.convergence import MAX_OWN_RHAT, MAX_RHAT, MIN_ESS, Convergence
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.fields import Display, Displayed
from epikinetics_py.messages import Message, Wording, join_messages

MIN_EBFMI = 0.3
_SIMPLIFY = (
    "give tighter priors that suit the assay's scale and the unit of time, or fit fewer "
    "participant and covariate effects"
)


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Displayed):
    """Whether a fit's numbers can be trusted. Make it with `diagnose_epikinetics`.

    Attributes
    ----------
    overview
        One row of totals and extremes.
    chains
        One row a chain, ending in its ``status``.
    parameters
        The fit's summary.
    problems, remedies
        A sentence for each check that failed, and for each thing to try.
    cmdstan
        CmdStan's own report, if it was asked for.

    Examples
    --------
    >>> diagnose_epikinetics(fit, quiet=True).problems  # doctest: +SKIP
    """

    overview: pd.DataFrame
    chains: pd.DataFrame
    parameters: pd.DataFrame
    problems: tuple[str, ...]
    remedies: tuple[str, ...]
    cmdstan: str | None = None

    @classmethod
    def of(cls, posterior: Posterior, checks: Convergence, summary: pd.DataFrame) -> Self:
        """Judge a posterior, given its R-hats and effective sample sizes, and its summary."""
        chains = _chain_table(posterior)
        overview = {
            "divergences": chains["divergences"].sum(),
            "max_treedepth_hits": chains["max_treedepth_hits"].sum(),
            "chains_with_nonfinite_ebfmi": chains["ebfmi"].isna().sum(),
            "chains_with_low_ebfmi": (chains["ebfmi"] < MIN_EBFMI).sum(),
            "max_rhat": checks.table["rhat"].max(),
            "min_bulk_ess": checks.table["ess_bulk"].min(),
            "min_tail_ess": checks.table["ess_tail"].min(),
            "max_participant_rhat": checks.own_rhat.max(),
            "answered_divergences": posterior.run.get("answered_divergences", 0),
            "moved_chains": posterior.run.get("moved_chains", 0),
        }
        problems = _problems(checks, chains)
        remedies = _remedies(posterior, checks, chains) if problems else ()
        return cls(pd.DataFrame([overview]), chains, summary, problems, remedies)

    @property
    def converged(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    @property
    def verdict(self) -> str:
        """One sentence if the fit passed, and otherwise one more for each problem."""
        if self.converged:
            return "The fit passed every convergence check."
        return " ".join(["The fit failed its convergence checks.", *self.problems])

    @property
    def remedy(self) -> str:
        """What to change. It is empty if the fit passed."""
        return join_messages(self.remedies)

    @property
    def sampler(self) -> pd.DataFrame:
        """The chains' counts under CmdStanR's names."""
        names = {"divergences": "num_divergent", "max_treedepth_hits": "num_max_treedepth"}
        return self.chains[["chain", *names, "ebfmi"]].rename(columns=names)

    def facts(self) -> dict[str, str]:
        """The verdict and the figures behind it, as labelled text."""
        row = self.overview.iloc[0]
        facts = {
            "Verdict": self.verdict,
            "Remedy": self.remedy,
            "Highest R-hat": f"{row['max_rhat']:.3f} (at most {MAX_RHAT})",
            "Lowest ESS": (
                f"{row['min_bulk_ess']:,.0f} bulk, {row['min_tail_ess']:,.0f} tail "
                f"(at least {MIN_ESS})"
            ),
            "Divergences": f"{row['divergences']:,.0f}",
        }
        if answered := row["answered_divergences"]:
            facts["Divergences"] += f" ({answered:,.0f} in iterations that were discarded)"
        if moved := row["moved_chains"]:
            facts["Minor modes"] = f"chains moved out of one before sampling: {moved:.0f}"
        if pd.notna(own := row["max_participant_rhat"]):
            facts["Participants"] = f"highest R-hat {own:.3f} (at most {MAX_OWN_RHAT})"
        for chain, status in self.chains.set_index("chain")["status"].items():
            if status != "ok":
                facts[f"Chain {chain}"] = status
        return {label: text for label, text in facts.items() if text}

    def _display(self) -> Display:
        return "Convergence", self.facts()


def _chain_table(posterior: Posterior) -> pd.DataFrame:
    stats, rows = posterior.sample_stats, []
    for chain, energies in enumerate(stats["energy"]):
        energy = energies[np.isfinite(energies)]
        variance = energy.var(ddof=1) if len(energy) > 1 else np.nan
        ebfmi = np.mean(np.diff(energy) ** 2) / variance if variance > 0 else np.nan
        divergences = int(stats["diverging"][chain].sum())
        hits = int((stats["tree_depth"][chain] >= posterior.run["max_treedepth"]).sum())
        findings = {
            "under two finite energies": len(energy) < 2,
            "constant energy": np.isnan(ebfmi),
            "low E-BFMI": ebfmi < MIN_EBFMI,
            "maximum tree depth reached": hits,
            "divergences": divergences,
        }
        rows.append(
            {
                "chain": chain + 1,
                "divergences": divergences,
                "max_treedepth_hits": hits,
                "ebfmi": ebfmi,
                "finite_energy_draws": len(energy),
                "unique_energy_values": len(np.unique(energy)),
                "energy_variance": variance,
                "status": next((status for status, found in findings.items() if found), "ok"),
            }
        )
    return pd.DataFrame(rows)


def _problems(checks: Convergence, chains: pd.DataFrame) -> tuple[str, ...]:
    problems = []
    if divergences := chains["divergences"].sum():
        problems.append(f"The sampler diverged at {divergences:,} of the draws.")
    for failing, words, digits in (
        (checks.high_rhat, f"R-hat is above {MAX_RHAT}", 3),
        (checks.low_ess, f"The effective sample size is below {MIN_ESS}", 0),
        (checks.high_own_rhat, f"Among participants' effects, R-hat is above {MAX_OWN_RHAT}", 3),
    ):
        if len(failing):
            others = f" and {len(failing) - 1} more" if len(failing) > 1 else ""
            problems.append(
                f"{words} for {failing.index[0]} ({failing.iloc[0]:.{digits}f}){others}."
            )
    if low := (~(chains["ebfmi"] >= MIN_EBFMI)).sum():
        problems.append(f"E-BFMI is below {MIN_EBFMI} in {low} of the chains.")
    return tuple(problems)


def _remedies(posterior: Posterior, checks: Convergence, chains: pd.DataFrame) -> tuple[str, ...]:
    run, remedies = posterior.run, list[str]()
    short = run.get("iterations_fixed", False) and not checks.mixed
    if short:
        remedies.append(
            Message("Leave out {@iter_sampling}, so that sampling goes on until it converges.")
        )
    elif checks.stuck:
        remedies.append(
            Message(
                "The chains found different explanations of the data, which a longer run will "
                "not reconcile. Compare them {plot}, then {advice}.",
                plot=Wording("with `plot_trace`", "in the report's trace plot"),
                advice=_SIMPLIFY,
            )
        )
    elif not checks.mixed or not (chains["ebfmi"] >= MIN_EBFMI).all():
        remedies.append(f"The data leave some parameters barely determined: {_SIMPLIFY}.")
    if chains["divergences"].any():
        remedies.append(
            f"Shorter steps diverged too: {_SIMPLIFY}."
            if run.get("answered_divergences")
            else Message("Leave out {@adapt_delta}, so that sampling restarts with a shorter step.")
        )
    if chains["max_treedepth_hits"].any():
        remedies.append(
            Message(
                "Paths were cut short: raise {@max_treedepth} from {depth}.",
                depth=run["max_treedepth"],
            )
        )
    return tuple(remedies)
