"""Messages that keep their facts as fields, so that each interface can format them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any, Protocol, Self


class _Unset(Enum):
    UNSET = "unset"


@dataclass(frozen=True)
class Argument:
    """A function's argument, which is also the command-line option of that name.

    Attributes
    ----------
    name
        The argument's name in Python.
    value
        The value to pass, if the message proposes one.
    keys
        The path to one entry of a mapping, as in ``threshold["H1"]``.
    """

    name: str
    value: Any = _Unset.UNSET
    keys: tuple[Any, ...] = ()

    @property
    def path(self) -> str:
        """The name, followed by any keys in brackets."""
        return self.name + "".join(f"[{key!r}]" for key in self.keys)

    @property
    def has_value(self) -> bool:
        """Whether this proposes a value, and does not only name the argument."""
        return self.value is not _Unset.UNSET


def to_argument(name: str | Argument, *keys: Any) -> Argument:
    """Return the argument ``name``, or the entry of it at ``keys``."""
    argument = Argument(name) if isinstance(name, str) else name
    return Argument(argument.name, argument.value, (*argument.keys, *keys))


@dataclass(frozen=True)
class Wording:
    """Two templates for advice that differs by interface, such as a call of a Python function."""

    python: str
    command_line: str


class ArgumentFormatter(Protocol):
    """The spelling of one interface."""

    def format_argument(self, argument: Argument) -> str:
        """Write an argument, with its value if it has one."""

    def select_template(self, wording: Wording) -> str:
        """Return this interface's template."""


class PythonFormatter:
    """Writes ``lower_limit=40``, or the name alone in backticks."""

    def format_argument(self, argument: Argument) -> str:
        """Write an argument as it is typed in a call."""
        return f"{argument.path}={argument.value!r}" if argument.has_value else f"`{argument.path}`"

    def select_template(self, wording: Wording) -> str:
        """Return the template for Python."""
        return wording.python


PYTHON: ArgumentFormatter = PythonFormatter()


class Message(str):
    """Text in Python's spelling that keeps its template and fields.

    The template is a literal `str.format` string, never an f-string, so that users' text stays
    data. ``{@name}`` in it is short for the field ``Argument("name")``. A field may be an
    `Argument`, a `Wording`, another message or any value. String operations return plain text, so
    combine messages as fields or with `join_messages`.

    Examples
    --------
    >>> Message("{@scale} is {name!r}. Pass {remedy}.", name="db", remedy=Argument("scale", "ln"))
    "`scale` is 'db'. Pass scale='ln'."
    """

    template: str
    fields: Mapping[str, Any]

    def __new__(cls, template: str, /, **fields: Any) -> Self:
        if isinstance(template, cls):
            return template
        message = super().__new__(cls, template.format_map(_FormattedFields(fields, PYTHON)))
        message.template, message.fields = template, fields
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Message, self.template, **self.fields), ()

    def collect_fields(self) -> Iterator[tuple[str, Any]]:
        """Yield the name and value of each field in order, including those of nested messages."""
        recorder = _FormattedFields(self.fields, PYTHON)
        self.template.format_map(recorder)
        for name, value in (recorder.used | dict(self.fields)).items():
            if isinstance(value, Message):
                yield from value.collect_fields()
            else:
                yield name, value


class _FormattedFields:
    """The mapping that fills a template."""

    def __init__(self, fields: Mapping[str, Any], formatter: ArgumentFormatter) -> None:
        self.fields, self.formatter = fields, formatter
        self.used: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        value = self.used[name] = Argument(name[1:]) if name[:1] == "@" else self.fields[name]
        if isinstance(value, Argument):
            return self.formatter.format_argument(value)
        if isinstance(value, Wording):
            return self.formatter.select_template(value).format_map(self)
        return format_message(value, self.formatter) if isinstance(value, Message) else value


def format_message(text: str, formatter: ArgumentFormatter) -> str:
    """Write a `Message` in the spelling of ``formatter``. Plain text is returned unchanged."""
    if not isinstance(text, Message):
        return text
    return text.template.format_map(_FormattedFields(text.fields, formatter))


def join_messages(parts: Sequence[str | Argument], separator: str = " ") -> Message:
    """Join messages, arguments and plain text into one message, leaving out empty text."""
    fields = {f"part_{index}": part for index, part in enumerate(parts) if part != ""}
    template = "{separator}".join(f"{{{name}}}" for name in fields)
    return Message(template, separator=separator, **fields)


class ValueList(str):
    """The text that quotes the first few of ``values``."""

    values: Sequence[Any]
