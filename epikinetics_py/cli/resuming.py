"""Fit with a checkpoint, so that running an interrupted command again resumes it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from epikinetics_py.cli.option_values import arguments
from epikinetics_py.cli.options import Sampler
from epikinetics_py.cli.output import Output
from epikinetics_py.engine.checkpoint import StaleCheckpointError
from epikinetics_py.engine.progress import say
from epikinetics_py.loading import AnyData, AnyFit, kind_of

DEFAULT_CHECKPOINT = "checkpoint.sqlite"


@contextmanager
def fit_with_checkpoint(prepared: AnyData, sampler: Sampler, output: Output) -> Iterator[AnyFit]:
    """Yield the fit to a block that saves it, and then delete the default checkpoint."""
    path = (sampler.checkpoint or output.folder / DEFAULT_CHECKPOINT).expanduser()
    fit_model, options = kind_of(prepared).fitting, arguments(sampler) | {"checkpoint": path}
    with output.create_directory():
        try:
            try:
                fit = fit_model(prepared, **options)
            except StaleCheckpointError:
                if not output.force:
                    raise
                path.unlink()
                fit = fit_model(prepared, **options)
        except KeyboardInterrupt:
            with suppress(OSError):  # The terminal may have been closed.
                say(f"\nThe same command resumes from {path}.", quiet=not path.exists())
            raise
        keep_checkpoint = sampler.checkpoint is not None
        try:
            yield fit
        except OSError as error:
            # The fit may not have been saved. A closed standard output is found after the save.
            keep_checkpoint |= not isinstance(error, BrokenPipeError)
            raise
        finally:
            if not keep_checkpoint:
                path.unlink(missing_ok=True)
