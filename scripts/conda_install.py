"""Installs packages from conda-forge into a folder, on a machine that need not have conda."""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(folder: Path, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("specs", nargs="+", help="as in `verilator>=5.052`")
    options = parser.parse_args()
    asyncio.run(create(options.folder, options.specs))
    # Rattler's threads can crash the interpreter as it shuts down.
    os._exit(0)


if __name__ == "__main__":
    main()
