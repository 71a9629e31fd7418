"""The check of the embedded engine against NumPy, which every fit runs during warm-up."""

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.backends.embedded import USE_CMDSTAN, BoundProgram
from epikinetics_py.engine.guide import Guide
from epikinetics_py.engine.model import Model
from epikinetics_py.engine.traces import flatten_point, unflatten_point
from epikinetics_py.errors import StanError
from epikinetics_py.messages import Message

_DIFFERENCE_STEP = 1e-5  # in the sampler's coordinates, whose unit is about one posterior SD
# Stan approximates the derivative of normal_lcdf, and censoring.stan the mass of an interval
# beyond 35 SD. These tolerances allow for both, and for rounding.
_MAX_PARAMETER_ERROR = 1e-5
_MAX_DENSITY_ERROR = 0.01
_MAX_GRADIENT_ERROR = 0.03


def verify_program(
    program: BoundProgram, model: Model, guide: Guide, positions: Floats, rng: np.random.Generator
) -> None:
    """Raise `StanError` unless Stan and NumPy agree at each row of ``positions``.

    It compares the transformed parameters, the log density up to a constant, and the gradient
    along a random direction with a central difference of NumPy's log density.
    """

    def transform(position: Floats) -> tuple[Floats, Floats]:
        return guide.point(**unflatten_point(position, model.effects_shape))

    def compute_log_density(position: Floats) -> float:
        shared, z = transform(position)
        raw = position[: len(shared)]
        return model.compute_log_density(shared, z) + guide.compute_log_jacobian(raw)

    parameter_errors, gradient_errors, densities = [], [], []
    for position in positions:
        expected = flatten_point(dict(zip(("raw", "u"), transform(position), strict=True)))
        error = np.abs(program.transform(position) - expected) / (1 + np.abs(expected))
        parameter_errors.append(error.max())
        log_density, gradient = program.evaluate(position)
        densities.append((log_density, compute_log_density(position)))
        # The few shared parameters get the same total weight as the many participant effects.
        blocks = np.split(rng.standard_normal(len(position)), [len(model.priors.mean)])
        direction = np.concatenate([block / np.sqrt(max(len(block), 1)) for block in blocks])
        above, below = (
            compute_log_density(position + sign * _DIFFERENCE_STEP * direction) for sign in (1, -1)
        )
        slope = (above - below) / (2 * _DIFFERENCE_STEP)
        scale = 1 + np.linalg.norm(gradient * direction)
        gradient_errors.append(abs(gradient @ direction - slope) / scale)
    stan_density, numpy_density = np.array(densities).T
    density_error = np.ptp(stan_density - numpy_density) / (1 + np.ptp(numpy_density) / 100)
    for quantity, error, tolerance in (
        ("transformed parameters", np.max(parameter_errors), _MAX_PARAMETER_ERROR),
        ("log density", density_error, _MAX_DENSITY_ERROR),
        # The median ignores a difference that straddles a corner of the curve.
        ("gradient", np.median(gradient_errors), _MAX_GRADIENT_ERROR),
    ):
        if not error <= tolerance:
            message = Message(
                "The embedded engine and NumPy disagree on the {quantity} of the {program} model: "
                "the error is {error:.2g}, and the tolerance is {tolerance:g}. {remedy}",
                quantity=quantity,
                program=model.program,
                error=error,
                tolerance=tolerance,
                remedy=USE_CMDSTAN,
            )
            raise StanError(message)
