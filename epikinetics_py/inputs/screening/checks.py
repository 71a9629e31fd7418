"""The list of checks, and running them. ``confirm`` takes their names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from epikinetics_py.checks import check_choice, check_sequence
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import describe_rows
from epikinetics_py.inputs.screening import (
    conventions,
    covariates,
    identity,
    labels,
    outliers,
    pile_ups,
    spreadsheets,
    units,
)
from epikinetics_py.inputs.screening.finding import Finding
from epikinetics_py.inputs.screening.subjects import (
    Covariates,
    FollowUp,
    JoinedTables,
    Outcome,
    People,
    ResultCells,
    Samples,
)
from epikinetics_py.messages import Argument, Message

Confirm = str | Sequence[str] | None

# Each name has a function for each kind of subject that it applies to. They run in this order,
# in which a cause comes before its symptoms.
CHECKS: Mapping[str, Mapping[type, Callable[[Any], Finding | None]]] = {
    "label_variants": {
        Samples: labels.find_label_variants,
        Covariates: labels.find_level_variants,
    },
    "merged_ids": {Samples: labels.find_merged_ids},
    "reversed_codes": {
        Samples: conventions.find_reversed_status,
        FollowUp: conventions.find_reversed_events,
    },
    "censoring_column": {
        ResultCells: conventions.find_omitted_censored,
        Samples: conventions.find_unmarked_censored,
    },
    "converted_titres": {Samples: spreadsheets.find_converted_titres},
    "thousands_marks": {Samples: spreadsheets.find_thousands_marks},
    "date_serials": {
        Samples: spreadsheets.find_sample_serials,
        FollowUp: spreadsheets.find_event_serials,
    },
    "split_biomarker": {Samples: identity.find_split_biomarker},
    "mixed_units": {Samples: units.find_mixed_units},
    "logarithms": {Samples: units.find_undeclared_logarithms},
    "time_origin": {
        Samples: units.find_exposure_subtracted_twice,
        JoinedTables: units.find_event_clock,
    },
    "time_unit": {Samples: units.find_sample_time_unit, JoinedTables: units.find_event_time_unit},
    "derived_rows": {Samples: identity.find_derived_rows},
    "repeated_ids": {People: identity.find_repeated_ids, FollowUp: identity.find_repeated_people},
    "repeated_rows": {
        Samples: identity.find_duplicate_results,
        FollowUp: identity.find_pasted_follow_up,
    },
    "outlying_times": {
        Samples: outliers.find_outlying_sample_times,
        FollowUp: outliers.find_outlying_event_times,
    },
    "result_codes": {Samples: outliers.find_result_codes},
    "second_limit": {Samples: pile_ups.find_second_limit},
    "outlying_results": {Samples: outliers.find_outlying_results},
    "covariate_codes": {Covariates: covariates.find_covariate_codes},
    "group_codes": {Covariates: covariates.find_group_codes},
    "outcome_covariate": {Outcome: covariates.find_outcome_covariate},
}
_PILE_UP = "pile_up"  # Preparation allows it, as R does, and fitting refuses it.
_ALL = "all"


@dataclass(frozen=True)
class Screen:
    """Runs every check but those ``confirmed`` by the user or ``inapplicable`` to the model."""

    confirmed: tuple[str, ...]
    inapplicable: Sequence[str] = ()

    @classmethod
    def from_arguments(
        cls, confirm: Confirm, table_attributes: Mapping[Any, Any], inapplicable: Sequence[str] = ()
    ) -> Self:
        """Check ``confirm``, and add the names that were confirmed when the table was read."""
        names = (
            [confirm]
            if isinstance(confirm, str)
            else check_sequence(() if confirm is None else confirm, "confirm")
        )
        names = [*table_attributes.get("confirmed", ()), *names]
        known = [*CHECKS, _PILE_UP, _ALL]
        confirmed = dict.fromkeys(check_choice(name, "confirm", known) for name in names)
        return cls(tuple(confirmed), inapplicable)

    def check(self, subject: object) -> None:
        """Raise `InputError` for the first finding in ``subject``."""
        for name, functions in CHECKS.items():
            find = functions.get(type(subject))
            if find and (message := self._run(name, find, subject)):
                raise InputError(message)

    def describe_pile_up(self, samples: Samples) -> Message | None:
        """Return the error that a fit of ``samples`` must raise, if values pile up."""
        return self._run(_PILE_UP, pile_ups.find_pile_up, samples)

    def _run(
        self, name: str, find: Callable[[Any], Finding | None], subject: object
    ) -> Message | None:
        if {name, _ALL}.intersection([*self.confirmed, *self.inapplicable]) or not (
            finding := find(subject)
        ):
            return None
        confirm = Argument("confirm", [*self.confirmed, name] if self.confirmed else name)
        confirmation = Message(" If the data are as meant, pass {confirm}.", confirm=confirm)
        return Message(
            "{problem} in {rows}\n{remedy}{confirmation}",
            check=name,
            problem=finding.problem,
            rows=describe_rows(finding.rows, *finding.columns),
            remedy=finding.remedy,
            confirmation=confirmation if finding.confirmable else "",
        )
