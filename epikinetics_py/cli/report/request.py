"""What a report is asked to hold."""

from dataclasses import dataclass
from typing import Self

from epikinetics_py.checks import check_number
from epikinetics_py.kinetics.answers.thresholds import Threshold, Thresholds
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.selection import refuse_unused
from epikinetics_py.loading import AnyData
from epikinetics_py.protection.prepared import ProtectionData

COMMAND = "command"  # The entry of a fit's record of its run that says which command made it.


@dataclass(frozen=True, kw_only=True)
class Request:
    """The report's options, and the ``command`` that made it if that did not also make the fit."""

    title: str | None = None
    threshold: Threshold | None = None
    participant_ids: bool = False
    horizon: float | None = None
    reference_titre: float | None = None
    command: str | None = None

    def checked(self, prepared: AnyData) -> Self:
        """Check the options against the data, so that a slip is found before sampling."""
        if not isinstance(prepared, ProtectionData):
            given = self.reference_titre is not None
            refuse_unused("unless titres are fitted with {@events}", reference_titre=given)
        elif self.reference_titre is not None:
            check_number(self.reference_titre, "reference_titre", above=0)
        if isinstance(prepared, PreparedData):
            refuse_unused("to a fit of titres", horizon=self.horizon is not None)
            if self.threshold is not None:
                Thresholds.checked(self.threshold, prepared)
        else:
            refuse_unused(
                "to a survival fit",
                threshold=self.threshold is not None,
                participant_ids=self.participant_ids,
            )
            if self.horizon is not None:
                check_number(self.horizon, "horizon", above=0)
        return self
