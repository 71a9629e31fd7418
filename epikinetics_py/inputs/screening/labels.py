"""Checks for one label that is spelt in two ways, and for two labels that became one."""

import re
from difflib import SequenceMatcher
from itertools import permutations

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Integers
from epikinetics_py.inputs.columns import Coded, code, label_keys, label_text
from epikinetics_py.inputs.file_columns import has_genotypes
from epikinetics_py.inputs.rows import listing
from epikinetics_py.inputs.screening.finding import Finding
from epikinetics_py.inputs.screening.subjects import Covariates, Samples
from epikinetics_py.messages import Message

# Markup, punctuation at the end, and a separator after a letter. "CD4-" and "1-11" keep theirs.
_DECORATION = re.compile(r"</?\w+>|&nbsp;|\x1b\[\d*m|^\*+|[.,;:*]+\s*$|(?<=[^\W\d])[-_](?=\w)")
_MIN_SIMILARITY = 0.85
_MAX_COMPARED_LABELS = 200


def find_label_variants(samples: Samples) -> Finding | None:
    """Find ids or biomarkers that differ only in case or punctuation, or a mistyped biomarker."""
    return (
        _describe_variants(samples.people)
        or _describe_dropped_zeros(samples)
        or _describe_variants(samples.markers)
        or _describe_mistyped(samples.markers, slice(None))
    )


def find_level_variants(covariates: Covariates) -> Finding | None:
    """Find levels of a covariate that differ only in case or spaces, or as 1.1 does from 1.10."""
    declared = {name for f in covariates.formula.factors if f.as_category for name in f.variables}
    for name, column in covariates.table.select_dtypes("category").items():
        if has_genotypes([label_text(level) for level in column.cat.categories]):
            continue
        coded = code(column)
        if finding := _describe_variants(coded) or _describe_mistyped(coded, covariates.first_rows):
            return finding
        numbers = pd.to_numeric(pd.Series(coded.distinct), errors="coerce")
        merged = (numbers.duplicated(keep=False) & numbers.notna()).to_numpy()
        if name not in declared and merged.any():
            return Finding(
                Message(
                    "{column!r} has {labels}, which differ as labels but not as numbers,",
                    column=name,
                    labels=listing(coded.distinct[merged].tolist()),
                ),
                coded.spread(merged, False),
                [column],
                Message(
                    "In {@formula}, write factor({name}) for labels, or I({name}) for numbers.",
                    name=name,
                ),
                confirmable=False,
            )
    return None


def _describe_variants(coded: Coded) -> Finding | None:
    if coded.distinct.dtype.kind in "biuf":
        return None
    keys = label_keys(_DECORATION.sub("", label_text(label)) for label in coded.distinct.tolist())
    if not keys.has_duplicates:
        return None
    alike = np.flatnonzero(keys.duplicated(keep=False))
    order = np.argsort(-np.bincount(coded.codes), kind="stable")
    is_rarer = keys[order].duplicated()[order.argsort()]
    return Finding(
        Message(
            "{column!r} has labels that differ only in case, spacing or punctuation ({labels}). A "
            "rarer spelling is",
            column=coded.column.name,
            labels=listing(coded.distinct[alike[keys[alike].argsort()]].tolist(), 10),
        ),
        coded.spread(is_rarer, False),
        [coded.column],
        "They would be kept apart. If they mean the same, spell them the same.",
    )


def _describe_dropped_zeros(samples: Samples) -> Finding | None:
    """Find ids such as 007 and 7 that never share a visit, as one person's would not."""
    people = samples.people
    if people.distinct.dtype.kind in "biuf":
        return None
    groups = pd.factorize(people.distinct.str.lstrip("0"))[0]
    is_paired = np.bincount(groups)[groups] > 1
    if not is_paired.any():
        return None
    rows = people.spread(is_paired, False)
    visits = pd.DataFrame(
        {"id": people.codes, "time": samples.elapsed, "marker": samples.markers.codes}
    )[rows].drop_duplicates()
    if len(visits) < 6 or visits.assign(id=groups[visits["id"]]).duplicated().any():
        return None
    return Finding(
        Message(
            "{column!r} has ids that differ only in leading zeros, and share no visit,",
            column=people.column.name,
        ),
        rows,
        samples.identifying_columns,
        "They would be different people. If a spreadsheet dropped the zeros, put them back.",
    )


def _describe_mistyped(coded: Coded, units: Integers | slice) -> Finding | None:
    """Find a label that at most two of the ``units`` have, and that resembles a common one."""
    counts = np.bincount(coded.codes[units], minlength=len(coded.distinct))
    labels = [label_text(label).casefold() for label in coded.distinct[:_MAX_COMPARED_LABELS]]
    for rare, common in permutations(range(len(labels)), 2):
        if counts[rare] <= min(2, counts[common] / 10) and _is_misspelling(
            labels[rare], labels[common]
        ):
            return Finding(
                Message(
                    "{column!r} has the rare label {rare!r}, which resembles {common!r},",
                    column=coded.column.name,
                    rare=coded.distinct[rare],
                    common=coded.distinct[common],
                ),
                coded.codes == rare,
                [coded.column],
                "It would be a group of its own. If they mean the same, spell them the same.",
            )
    return None


def _is_misspelling(rare: str, common: str) -> bool:
    # "Dose 2" is no misspelling of "Dose 1", nor "Arm B" of "Arm A", nor "unwell" of "well".
    codes = [re.findall(r"\d+|\b\w\b", label) for label in (rare, common)]
    if codes[0] != codes[1] or rare[2:] == common or common[2:] == rare:
        return False
    is_similar = SequenceMatcher(None, rare, common).ratio() >= _MIN_SIMILARITY
    return is_similar or rare.startswith(f"{common} ")


def find_merged_ids(samples: Samples) -> Finding | None:
    """Find ids such as 1.1 that have two results a sample, since 1.10 became the same number."""
    ids = samples.people.distinct
    if ids.dtype.kind != "f" or not len(rows := samples.replicated_rows):
        return None
    people = samples.people.codes
    shares = np.bincount(people[rows], minlength=len(ids)) / np.bincount(people)
    merged = (shares > 0.5) & ((ids.to_numpy() % 1 != 0) | (ids.to_numpy() > 1e15))
    if not 0 < merged.mean() <= 0.5:
        return None
    return Finding(
        Message(
            "{column!r} holds numbers that may each stand for two ids, as 1.1 does for 1.1 and "
            "1.10. They have two results for one sample",
            column=samples.people.column.name,
        ),
        samples.mark_rows(rows) & merged[people],
        samples.identifying_columns,
        "Store the ids as text, and read them as text.",
    )
