"""Checks of what a row is: whose it is, which assay it is of, and whether it was measured."""

import re

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Integers
from epikinetics_py.inputs.columns import Coded, code
from epikinetics_py.inputs.rows import listing
from epikinetics_py.inputs.screening.evidence import match_cells, match_flags, match_name
from epikinetics_py.inputs.screening.finding import Finding
from epikinetics_py.inputs.screening.subjects import FollowUp, People, Samples
from epikinetics_py.messages import Argument, Message

_PERSON = (
    "subj(?:ect)?|participant|pat(?:ient)?|person|pt|record|animal|volunteer|donor|child|individual"
)
_ID_NAMES = re.compile(rf"(?:u?(?:{_PERSON})(?:id|no|nr|num|number|code)?|p?id|ppid|studyid)")
_SITE_NAMES = "site|siteid|centre|center|study|studyid|trial|cohort|country"
_ASSAY_NAMES = "antigen|isotype|subclass|strain|serotype|variant|analyte|virus|epitope|isbdagnt"
_REPLICATE_NAMES = (
    r"rep|repeat|replicate|duplicate|run|plate|well|batch|aliquot|read|operator|tech[a-z]*"
)
_ISOTYPE_CELLS = r"ig[agme]\d?"
_DERIVED_NAMES = r"imputed|derived|locf|carried|interpolated|[a-z]*drvfl"
_DERIVED_CELLS = r"[lwb]ocf|carried[ _-]forward.*|imputed|interpolated|derived"
_SUMMARY_CELLS = r"(?:geo(?:metric)?[ ._]?)?mean|average|avg|median|gm[tc]"
_MAX_LEVELS = 50
_MIN_REPEATS = 5
_MAX_DUPLICATE_SHARE = 0.1  # Fewer scattered copies barely move a fit. The BA.2 data have 5%.
_MIN_DILUTION_STEP = 0.45  # log2 units: the geometric mean of two steps lies halfway.
_MAX_REPLICATE_DEVIATION = 0.25  # log2 units from the sample's mean.
_MAX_PASTED_ROWS = 200_000  # A longer table was not assembled by hand.


def find_split_biomarker(samples: Samples) -> Finding | None:
    """Find another column that separates one biomarker's results into different assays."""
    rows = samples.replicated_rows
    candidates = list(samples.others.texts)
    if len(rows) >= 2 * _MIN_REPEATS:
        candidates += [code(column) for column in samples.others if column.dtype.kind in "iub"]
    for coded in candidates:
        if 1 < len(coded.distinct) <= _MAX_LEVELS and _splits_assays(samples, coded):
            names = [*samples.biomarker_names, coded.column.name]
            remedy = "If they are different people who share ids, give each an id of their own."
            if not match_name(coded.column.name, _SITE_NAMES):
                remedy = Message(
                    "If they are different assays, and not replicates, pass {both}. {people}",
                    both=Argument("biomarker", names),
                    people=remedy,
                )
            return Finding(
                Message(
                    "{column!r} separates results that would be pooled as one biomarker, with the "
                    "values {levels},",
                    column=coded.column.name,
                    levels=listing(coded.distinct.tolist()),
                ),
                coded.codes != coded.codes[0],
                [coded.column, *samples.identifying_columns],
                remedy,
            )
    return None


def _splits_assays(samples: Samples, coded: Coded) -> bool:
    name, markers = coded.column.name, samples.markers
    is_isotype = match_cells(coded, _ISOTYPE_CELLS).all()
    if is_isotype or match_name(name, _ASSAY_NAMES):
        # The variant that infected someone is a covariate, and so is constant within the person.
        series = markers.codes + (0 if is_isotype else len(markers.distinct) * samples.people.codes)
        pairs = pd.unique(series * (_MAX_LEVELS + 1) + coded.codes + 1)
        if len(pairs) > len(pd.unique(series)) and not coded.blank().any():
            return True
    rows = samples.replicated_rows
    table = pd.DataFrame({"sample": samples.sample_codes[rows], "label": coded.codes[rows]})
    if (
        len(rows) < 2 * _MIN_REPEATS
        or table.duplicated().mean() > 0.05 + 0.4 * samples.duplicated[rows].any()
    ):
        return False
    if table.groupby("sample", observed=True)["label"].nunique().gt(1).mean() < 0.9:
        return False
    levels = pd.Series(samples.levels[rows])
    deviations = levels - levels.groupby(table["sample"], observed=True).transform("mean")
    by_label = deviations.groupby([markers.codes[rows], table["label"]], observed=True).agg(
        ["mean", "sem", "count"]
    )
    # A deviation of half a doubling from the sample's mean is a twofold difference.
    shifted = (by_label["mean"].abs() > np.maximum(0.5, 6 * by_label["sem"])) & (
        by_label["count"] >= _MIN_REPEATS
    )
    is_word = match_cells(coded, r"(?!rep|dup|run|plate|first|second)[^\W\d]{2}.*").all()
    is_few = len(coded.distinct) <= 2 * np.bincount(table["sample"]).max()
    is_common = len(rows) > len(samples.order) / 2
    is_word &= deviations.std() > _MAX_REPLICATE_DEVIATION
    return bool(
        shifted.any()
        or (is_word and is_few and is_common and not match_name(name, _REPLICATE_NAMES))
    )


def find_derived_rows(samples: Samples) -> Finding | None:
    """Find rows that were computed from other rows, such as a last observation carried forward."""
    remedy = "Such rows are not measurements, and would bias the fit. Remove them."
    flags = [(coded, match_cells(coded, _DERIVED_CELLS)) for coded in samples.others.texts]
    for coded in (samples.people, *samples.others.texts):
        if (
            coded.distinct.dtype.kind not in "iuf"
            and not (is_summary := match_cells(coded, _SUMMARY_CELLS)).all()
        ):
            flags.append((coded, is_summary))
    for column in samples.others:
        if match_name(column.name, "dtype"):
            # ADaM also marks here a censored result that took the value of its limit.
            coded = code(column)
            flags.append((coded, ~coded.blank() & ~match_cells(coded, r".*lo[dq].*|na|n/a|\.")))
        elif match_name(column.name, _DERIVED_NAMES) and len((coded := code(column)).distinct) <= 3:
            flags.append((coded, match_flags(coded)))
    for coded, flagged in reversed(flags):
        # An imputed value of a censored result is not used.
        if (flagged & ~np.isnan(samples.levels)).any():
            problem = Message("{column!r} marks a derived result", column=coded.column.name)
            return Finding(problem, flagged, [coded.column, samples.values.column], remedy)
    if (repeated := _find_carried_values(samples)).any():
        problem = Message(
            "{column!r} repeats the person's last result exactly, as if carried forward,",
            column=samples.values.column.name,
        )
        return Finding(problem, repeated, samples.identifying_columns, remedy)
    return None


def _find_carried_values(samples: Samples) -> Booleans:
    """Mark readings equal to the one before, if that is far commoner than a near miss."""
    carried = np.zeros(len(samples.order), dtype=bool)
    marker, is_reading = samples.markers.codes.astype(np.int16), ~np.isnan(samples.levels)
    order = samples.order[is_reading[samples.order]]
    order = order[np.argsort(marker[order], kind="stable")]
    follows = (np.diff(samples.people.codes[order]) == 0) & (np.diff(samples.elapsed[order]) > 0)
    rows = order[1:][follows & (np.diff(samples.levels[order]) == 0)]
    if len(rows) < _MIN_REPEATS:
        return carried
    for positions in samples.readings.values():
        own = rows[marker[rows] == marker[positions[0]]]
        if len(own) < max(_MIN_REPEATS, 0.01 * len(positions)):
            continue
        levels = pd.Series(samples.levels[positions], positions)
        owners = (
            pd.Series(samples.people.codes[positions], positions)
            .groupby(levels, observed=True)
            .transform("nunique")
        )
        # Rounding, a dilution series or a limit would give the same value to other people too.
        unshared = own[owners[own].to_numpy() == 1]
        shared_rate = (owners > 1).mean()
        if (
            len(unshared) >= max(_MIN_REPEATS, (0.01 + 0.1 * shared_rate) * len(positions))
            and shared_rate < 0.7
        ):
            carried[own] = True
    return carried


def find_duplicate_results(samples: Samples) -> Finding | None:
    """Find more exact duplicates than replicate measurements would give by chance."""
    rows = samples.replicated_rows
    if samples.duplicates is not None or len(rows) < 2 * _MIN_REPEATS:
        return None
    readings = rows[~np.isnan(samples.levels[rows])]
    count = int(samples.duplicated[readings].sum())
    copies = samples.duplicated[~np.isnan(samples.levels)]
    is_common = count >= _MAX_DUPLICATE_SHARE * len(copies)
    originals = np.flatnonzero(np.concatenate([[True], ~copies, [True]]))
    has_block = np.diff(originals).max() > 2 * _MIN_REPEATS
    if count < _MIN_REPEATS or not (is_common or has_block):
        return None
    keys = pd.DataFrame(
        {"sample": samples.sample_codes[readings], "level": samples.levels[readings]}
    )
    pair_count = len(readings) - keys["sample"].nunique()
    steps = np.diff(np.unique(keys["level"]))
    if not len(steps) or np.median(steps) > _MIN_DILUTION_STEP:
        # Replicates of a dilution series mostly agree, so only total agreement is evidence.
        is_labelled = any(
            match_name(column.name, _REPLICATE_NAMES)
            and not keys.assign(label=code(column).codes[readings]).duplicated().any()
            for column in samples.others
        )
        is_pasted = np.gcd.reduce(keys.value_counts().to_numpy()) > 1 or count >= 0.95 * pair_count
        if is_labelled or not (is_pasted and is_common) or count < 3 * _MIN_REPEATS:
            return None
    elif count < 0.3 * pair_count and not has_block:
        return None
    return Finding(
        Message("An earlier row's participant, time, biomarker and result are repeated exactly"),
        samples.duplicated,
        samples.identifying_columns,
        Message(
            "That is too many for chance, and copies would make the noise look too small. Pass "
            "{drop} if they are copies, or {keep} if they are separate measurements.",
            drop=Argument("duplicates", "drop"),
            keep=Argument("duplicates", "keep"),
        ),
        confirmable=False,
    )


def find_repeated_people(follow_up: FollowUp) -> Finding | None:
    """Find a column that repeats people's ids, by its name or by the rows that it groups."""
    table, time = follow_up.table, follow_up.times["time"].column
    named = table.attrs.get("id_column")
    for column in follow_up.others:
        key = re.sub(r"[\W_]+", "", str(column.name).casefold())
        is_id = column.name == named if named in table else _ID_NAMES.fullmatch(key)
        # CDISC's STUDYID names the trial, and other tables' study_id the person.
        is_id = is_id and (key != "studyid" or column.nunique() > len(column) / 20 + 2)
        if is_id or _groups_copies(follow_up, column):
            people = People(table, column, time, follow_up.entry, follow_up.exit)
            if finding := find_repeated_ids(people):
                return finding
    return None


def _groups_copies(follow_up: FollowUp, column: pd.Series) -> bool:
    """Say whether each of a column's many values has equally many rows, all with one outcome."""
    if len(column) > _MAX_PASTED_ROWS or follow_up.had_event.sum() < _MIN_REPEATS:
        return False
    if column.dtype == object and pd.api.types.infer_dtype(column) == "mixed":
        return False
    ids = code(column)
    sizes = np.bincount(ids.codes + 1)[1:]
    if len(sizes) < 2 * _MIN_REPEATS or sizes.min() < 2 or np.ptp(sizes):
        return False
    first = ids.first_rows[ids.codes]
    return all((part == part[first]).all() for part in (follow_up.exit, follow_up.had_event))


def find_repeated_ids(people: People) -> Finding | None:
    """Find a person with several rows that cover the same time at risk."""
    column = people.ids
    if column.dtype.kind == "i" and pd.Index(column).is_unique:  # Immediate for rising numbers.
        return None
    if len((ids := code(column)).distinct) == len(column):
        return None
    overlapping = _find_overlaps(people, ids.codes) & ~ids.blank()
    # Each site may number its own people from 1.
    if not overlapping.any() or any(
        not _find_overlaps(people, ids.codes * len(column) + code(site).codes).any()
        for name, site in people.table.items()
        if match_name(name, _SITE_NAMES) and not match_name(name, "days?|visit|week|time")
    ):
        return None
    return Finding(
        Message(
            "Each row counts as a person, but {column!r} has {count:,} different ids in "
            "{row_count:,} rows. It repeats {ids} over the same time at risk",
            column=column.name,
            count=len(ids.distinct),
            row_count=len(column),
            ids=listing(column[overlapping].unique().tolist()),
        ),
        overlapping,
        [column, people.time_column],
        Message(
            "Keep one row a person, for one outcome. If the rows are successive spans of "
            "follow-up, name the column of their starts with {@entry}."
        ),
    )


def _find_overlaps(people: People, codes: Integers) -> Booleans:
    entry, exit_ = (np.broadcast_to(time, codes.shape) for time in (people.entry, people.exit))
    order = np.lexsort((exit_, entry, codes))
    earlier, later = order[:-1], order[1:]
    overlapping = np.zeros(len(codes), dtype=bool)
    overlapping[later] = (codes[later] == codes[earlier]) & (entry[later] < exit_[earlier])
    return overlapping


def find_pasted_follow_up(follow_up: FollowUp) -> Finding | None:
    """Find a table without ids in which every row, or a long block of rows, occurs again."""
    if not 6 * _MIN_REPEATS <= len(follow_up.table) <= _MAX_PASTED_ROWS:
        return None
    parts = [follow_up.entry, follow_up.exit, follow_up.had_event]
    parts += [coded.codes for coded in follow_up.others.texts]
    parts += [column.to_numpy() for column in follow_up.others if column.dtype.kind in "biufM"]
    keys = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(parts))), index=False)
    codes = pd.factorize(keys)[0]
    counts = np.bincount(codes)
    copies = keys.duplicated().to_numpy()
    if not (len(counts) >= 3 * _MIN_REPEATS and np.gcd.reduce(counts) > 1):
        # The rows that occur twice have a common distance between them only if they were copied.
        rows = np.flatnonzero(counts[codes] == 2)
        pairs = rows[np.argsort(codes[rows], kind="stable")].reshape(-1, 2)
        distances = np.diff(pairs, axis=1).ravel()
        frequencies = np.bincount(distances[distances >= 2 * _MIN_REPEATS], minlength=1)
        if frequencies.max() < max(2 * _MIN_REPEATS, len(pairs) / 4):
            return None
    return Finding(
        Message(
            "Each row counts as a person, but a block of rows occurs again, column for column,"
        ),
        copies,
        [follow_up.times["time"].column],
        "If they were pasted twice, remove the copies.",
    )
