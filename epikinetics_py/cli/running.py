"""Make a function into a command: its options, its warnings, its errors and its exit code."""

import inspect
import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import fields
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from epikinetics_py.cli.messages import for_command_line
from epikinetics_py.cli.options import Group, Switch, flag
from epikinetics_py.engine.progress import say
from epikinetics_py.errors import EpikineticsWarning, InputError, StanError
from epikinetics_py.signals import interrupt_on_termination


class Exit(IntEnum):
    """Exit codes. Bad input shares 2 with the parser's own complaints."""

    FAILED = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3
    STAN_FAILED = 4
    INTERRUPTED = 130


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the options of each `Group` that a function takes, and report its failures."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, type[Group]] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if inspect.isclass(kind := parameter.annotation) and issubclass(kind, Group):
            groups[name] = kind
            parameters += _options_of(kind)
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        with interrupt_on_termination(resend=False), _plain_errors(), _plain_warnings():
            function(**values)

    run.__name__, run.__doc__ = function.__name__, function.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _options_of(group: type[Group]) -> Iterator[inspect.Parameter]:
    for field in fields(group):
        kind, declared = get_args(field.type)
        declared = copy(declared)
        declared.rich_help_panel = group.__doc__
        negative = f"/{flag(f'no_{field.name}')}" if kind == Switch else ""
        declared.param_decls = (flag(field.name) + negative,)
        yield inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Annotated[kind, declared],
        )


def shareable(name: str, file: Path, *groups: Group, **settled: Any) -> str:
    """Write a command as it can be shown to others: with files' names, but no folder's."""
    words = ["epikinetics", name, file.name]
    options = {key: value for group in groups for key, value in group.given().items()}
    for key, given in (options | settled).items():
        for value in given if isinstance(given, list) else [given]:
            words.append(flag(f"no_{key}" if value is False else key))
            if not isinstance(value, bool):
                words.append(value.name if isinstance(value, Path) else str(value))
    return shlex.join([*words, "--out", f"reproduced-{name}"])


@contextmanager
def _plain_warnings() -> Iterator[None]:
    said: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (text := getattr(message, "message", str(message))) not in said:
            said.add(text)
            say(f"Warning: {for_command_line(text)}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", EpikineticsWarning)
        warnings.showwarning = show
        yield


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _stop(f"Error: {for_command_line(error.message)}", Exit.BAD_INPUT) from None
    except StanError as error:
        raise _stop(f"Error: {for_command_line(error.args[0])}", Exit.STAN_FAILED) from None
    except BrokenPipeError:
        raise  # Typer ends quietly when the output's reader, such as `head`, has had enough.
    except OSError as error:
        raise _stop(f"Error: {error}", Exit.FAILED) from None
    except KeyboardInterrupt:
        raise _stop("\nInterrupted.", Exit.INTERRUPTED) from None


def _stop(message: str, code: Exit) -> typer.Exit:
    with suppress(OSError):  # The terminal may have been closed.
        say(message)
    return typer.Exit(int(code))
