"""Match the names that a caller gives to a file's headers, however those are spelt."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import listing


def header_key(name: str) -> str:
    """Reduce a name so that "Titre type" and "titre_type" agree. "CD4-" and "CD4" do not."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=\w)", "", name.casefold())


def respell(headers: Sequence[str], wanted: Iterable[str]) -> list[str]:
    """Give each header the spelling of the ``wanted`` name that it matches, if any."""
    names, keys = list(headers), [header_key(str(header)) for header in headers]
    wanted = list(wanted)
    for name in wanted:
        if name in headers:
            continue
        key = header_key(name)
        places = [at for at, other in enumerate(keys) if other == key and names[at] not in wanted]
        if len(places) > 1:
            raise InputError(
                "{name!r} could be any of the columns {headers}. Rename or remove all but one.",
                name=name,
                headers=listing([headers[at] for at in places]),
            )
        if places:
            names[places[0]] = name
    return names


def with_names(table: pd.DataFrame, arguments: Iterable[object]) -> pd.DataFrame:
    """Let a table that came from a file answer to the file's own names, in any spelling.

    Those of the ``arguments`` that are text may name a column.
    """
    wanted = [name for name in arguments if isinstance(name, str)]
    renamed = table.attrs.get("renamed")
    if not isinstance(renamed, dict):
        return table
    # A column that the reader renamed goes back to its old name only if the caller uses that.
    keys = {header_key(name) for name in wanted if name not in table}
    back = {new: old for new, old in renamed.items() if header_key(old) in keys}
    headers = [name if name in wanted else back.get(name, name) for name in table.columns]
    return table.set_axis(respell(headers, wanted), axis="columns")
