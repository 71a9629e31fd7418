"""A script that installs one conda-forge package, with its dependencies, and reports progress.

It has a process to itself so that it can be stopped at once, and so that its event loop never
meets Jupyter's. Its arguments are the package, the target folder, a folder for downloads, and the
prefix to write into the installed files. It prints ``progress <bytes done> <bytes in all>``.
"""

import asyncio
import os
import sys
import threading
from pathlib import Path

from rattler import Gateway, RepoDataRecord, VirtualPackage, install, solve
from rattler.install import InstallerReporter


class _Progress(InstallerReporter):
    def __init__(self, records: list[RepoDataRecord]) -> None:
        self.total = sum(record.size or 0 for record in records)
        self.done: dict[int, int] = {}
        self.report()

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation  # Comes back as `cache_entry`, and so as `download_idx`.

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self.done[download_idx] = progress
        self.report()

    def report(self) -> None:
        # One write, since several threads report.
        os.write(1, f"progress {sum(self.done.copy().values())} {self.total}\n".encode())


async def _install(package: str, target: str, downloads: str, written_prefix: str) -> None:
    records = await solve(
        ["conda-forge"],
        [package],
        gateway=Gateway(cache_dir=Path(downloads, "index")),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(
        records,
        target_prefix=target,
        cache_dir=Path(downloads, "packages"),
        alternative_target_prefix=written_prefix,
        reporter=_Progress(records),  # type: ignore[abstract]  # The other hooks do nothing.
    )


def _exit_with_parent() -> None:
    """A parent that is killed drops its lock, so nothing may go on writing after it."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        asyncio.run(_install(*sys.argv[1:]))
    except Exception as error:  # Rattler's errors share no base class.
        print(error, flush=True)
        os._exit(1)
    os._exit(0)  # Rattler's threads can outlive the interpreter's shutdown.
