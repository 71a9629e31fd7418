"""The exceptions and warnings that callers can catch or filter."""

import inspect
import warnings
from pathlib import Path
from typing import Any

from epikinetics_py.messages import Argument, Message, ValueList


class StructuredException(Exception):
    """An error or warning that keeps the template and fields of its `Message`."""

    def __init__(self, template: str, /, **fields: Any) -> None:
        self.message = Message(template, **fields)
        super().__init__(self.message)

    def __str__(self) -> str:
        return str(self.message)

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of the arguments that the message mentions."""
        return tuple(dict.fromkeys(argument.name for argument in self._select_fields(Argument)))

    @property
    def remedies(self) -> tuple[Argument, ...]:
        """The settings that the message gives, each with a ``name`` and a ``value``."""
        settings = [argument for argument in self._select_fields(Argument) if argument.has_value]
        return tuple(s for index, s in enumerate(settings) if s not in settings[:index])

    @property
    def column(self) -> Any:
        """The name of the column at fault, or None."""
        return self._get_field("column", None)

    @property
    def rows(self) -> list[Any]:
        """The index labels of all the rows at fault. For a file, they are line numbers."""
        return list(self._get_field("rows", ()))

    @property
    def values(self) -> list[Any]:
        """The values found in ``rows``, or else those that the message lists."""
        listed = next((text.values for text in self._select_fields(ValueList)), ())
        return list(self._get_field("row_values", listed))

    def _get_field(self, name: str, default: Any) -> Any:
        return next((v for key, v in self.message.collect_fields() if key == name), default)

    def _select_fields(self, kind: type[Any]) -> list[Any]:
        return [value for _, value in self.message.collect_fields() if isinstance(value, kind)]


class InputError(StructuredException, ValueError):
    """A table, file or argument cannot be used. The message names the cause and the remedy.

    Its facts are also attributes: ``arguments``, ``column``, ``rows``, ``values`` and
    ``remedies``.

    Examples
    --------
    >>> try:
    ...     prepare_data(simulate_cohort(seed=1), curve="straight")
    ... except InputError as error:
    ...     print(error.arguments)
    ('curve',)
    """


class StanError(RuntimeError):
    """Stan could not be installed, or could not compile or run a model.

    Examples
    --------
    >>> try:  # doctest: +SKIP
    ...     compile_epikinetics_model()
    ... except StanError as error:
    ...     print(error)
    """


class EpikineticsWarning(StructuredException, UserWarning):
    """The base of every warning that this package gives. It has the attributes of `InputError`.

    Examples
    --------
    >>> warnings.simplefilter("error", EpikineticsWarning)  # doctest: +SKIP
    """


class DataWarning(EpikineticsWarning):
    """The data were used as given, but look as if something else was meant.

    Examples
    --------
    >>> warnings.filterwarnings("ignore", category=DataWarning)  # doctest: +SKIP
    """


class ConvergenceWarning(EpikineticsWarning):
    """The numbers come from a fit that failed its convergence checks.

    Examples
    --------
    >>> warnings.simplefilter("error", ConvergenceWarning)  # doctest: +SKIP
    """


def warn(
    template: str, category: type[EpikineticsWarning] = EpikineticsWarning, /, **fields: Any
) -> None:
    """Give a warning that points at the caller's own line, however deep it arises."""
    package = Path(__file__).parent
    frame, level = inspect.currentframe(), 1
    while frame is not None and package in Path(frame.f_code.co_filename).parents:
        frame, level = frame.f_back, level + 1
    warnings.warn(category(template, **fields), stacklevel=level)
