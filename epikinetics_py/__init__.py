"""Bayesian antibody kinetics from censored measurements, backed by Stan."""

from epikinetics_py.assessment.comparison import compare
from epikinetics_py.assessment.cross_validation import loo
from epikinetics_py.assessment.draw_plots import (
    plot_pairs,
    plot_prior_posterior,
    plot_rank,
    plot_trace,
)
from epikinetics_py.assessment.predictive import predictive_check
from epikinetics_py.assessment.sensitivity import PriorSensitivity, prior_sensitivity
from epikinetics_py.cli.report.saving import save_report
from epikinetics_py.engine.backends.cmdstan_export import cmdstan_fit
from epikinetics_py.engine.fit import diagnose_epikinetics, posterior_draws
from epikinetics_py.errors import (
    ConvergenceWarning,
    DataWarning,
    EpikineticsWarning,
    InputError,
    StanError,
)
from epikinetics_py.inputs.account import account_of
from epikinetics_py.inputs.align import align_time_to_reference
from epikinetics_py.inputs.datasets import load_dataset
from epikinetics_py.inputs.follow_up import read_follow_up
from epikinetics_py.inputs.measurements import read_measurements
from epikinetics_py.kinetics.answers.cohort import cohort_trajectory
from epikinetics_py.kinetics.answers.contrasts import contrast
from epikinetics_py.kinetics.answers.durability import time_to_threshold
from epikinetics_py.kinetics.answers.features import covariate_effects, peak_against_waning_change
from epikinetics_py.kinetics.answers.shares import share_above
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.fitting import compile_epikinetics_model, fit_epikinetics, stan_data
from epikinetics_py.kinetics.individual_plots import plot_individual, save_individual_plots
from epikinetics_py.kinetics.parameters import posterior_parameters
from epikinetics_py.kinetics.plotting import plot_epikinetics_data
from epikinetics_py.kinetics.prepare import prepare_data, prepare_epikinetics_data
from epikinetics_py.kinetics.prepared import PreparedData, epikinetics_data, prediction_grid
from epikinetics_py.kinetics.priors import AdaptivePriors, Priors, epikinetics_priors
from epikinetics_py.loading import load_fit
from epikinetics_py.protection.carried_forward import prepare_carried_forward
from epikinetics_py.protection.curves import protection_curve
from epikinetics_py.protection.fit import ProtectionFit
from epikinetics_py.protection.fitting import fit_protection
from epikinetics_py.protection.over_time import protection_over_time
from epikinetics_py.protection.prepare import prepare_protection_data
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.protection.priors import ProtectionPriors, protection_priors
from epikinetics_py.protection.risk import infection_risk
from epikinetics_py.protection.simulate import simulate_cohort
from epikinetics_py.studies.batch import fit_many
from epikinetics_py.studies.design import design_study
from epikinetics_py.studies.fits import Batch
from epikinetics_py.studies.performance import DesignStudy
from epikinetics_py.survival.fit import SurvivalFit
from epikinetics_py.survival.fitting import fit_survival
from epikinetics_py.survival.grid import enumerate_survival
from epikinetics_py.survival.prepare import prepare_survival_data
from epikinetics_py.survival.prepared import SurvivalData
from epikinetics_py.survival.priors import SurvivalPriors, survival_priors
from epikinetics_py.survival.ratios import hazard_ratios

__version__ = "0.1.0"

__all__ = [
    "AdaptivePriors",
    "Batch",
    "ConvergenceWarning",
    "DataWarning",
    "DesignStudy",
    "EpikineticsWarning",
    "InputError",
    "KineticsFit",
    "PreparedData",
    "PriorSensitivity",
    "Priors",
    "ProtectionData",
    "ProtectionFit",
    "ProtectionPriors",
    "StanError",
    "SurvivalData",
    "SurvivalFit",
    "SurvivalPriors",
    "account_of",
    "align_time_to_reference",
    "cmdstan_fit",
    "cohort_trajectory",
    "compare",
    "compile_epikinetics_model",
    "contrast",
    "covariate_effects",
    "design_study",
    "diagnose_epikinetics",
    "enumerate_survival",
    "epikinetics_data",
    "epikinetics_priors",
    "fit_epikinetics",
    "fit_many",
    "fit_protection",
    "fit_survival",
    "hazard_ratios",
    "infection_risk",
    "load_dataset",
    "load_fit",
    "loo",
    "peak_against_waning_change",
    "plot_epikinetics_data",
    "plot_individual",
    "plot_pairs",
    "plot_prior_posterior",
    "plot_rank",
    "plot_trace",
    "posterior_draws",
    "posterior_parameters",
    "prediction_grid",
    "predictive_check",
    "prepare_carried_forward",
    "prepare_data",
    "prepare_epikinetics_data",
    "prepare_protection_data",
    "prepare_survival_data",
    "prior_sensitivity",
    "protection_curve",
    "protection_over_time",
    "protection_priors",
    "read_follow_up",
    "read_measurements",
    "save_individual_plots",
    "save_report",
    "share_above",
    "simulate_cohort",
    "stan_data",
    "survival_priors",
    "time_to_threshold",
]
