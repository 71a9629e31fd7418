"""The options that the studies share, and fitting their replicates with `fit_many`."""

import argparse
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import epikinetics_py as ek


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {number}")
    return number


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FOLDER", help="keeps the fits; a rerun resumes"
    )
    parser.add_argument("--workers", type=positive, help="fits at once (default: one a core)")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace saved fits of other data or Stan code"
    )
    return parser


def silence_warnings() -> None:
    """Simulated data often sit at a limit or far from a prior. Reports name the troubled fits."""
    warnings.simplefilter("ignore", ek.EpikineticsWarning)


@dataclass(frozen=True)
class Replicates(Mapping[str, Any]):
    """Prepared data, made on demand, so that a refused data set is a named failure of the batch."""

    numbers: Mapping[str, int]
    prepare: Callable[[int], Any]

    @classmethod
    def of(cls, label: str, count: int, prepare: Callable[[int], Any]) -> "Replicates":
        return cls({f"{label}-{number}": number for number in range(1, count + 1)}, prepare)

    def fit(self, seed: int, options: argparse.Namespace) -> ek.Batch:
        """Fit them all with the sampler's default settings."""
        return ek.fit_many(
            self, seed=seed, out=options.out, workers=options.workers, overwrite=options.overwrite
        )

    def __getitem__(self, name: str) -> Any:
        return self.prepare(self.numbers[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.numbers)

    def __len__(self) -> int:
        return len(self.numbers)
