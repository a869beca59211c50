"""The tools that a user of an extracted design has."""

import os
from pathlib import Path

from tests.helpers.commands import gatecl, run
from tests.helpers.paths import ROOT

HERE = Path(__file__).parent
RADIO = ROOT / "examples/radio"


def tool(name):
    return Path(os.environ["XDG_CACHE_HOME"], "gatecl/tools").resolve() / name


def as_user(*command, **options):
    """With no gatecl to be found."""
    path = f"{tool('ip/bin')}:{tool('eda/bin')}:/usr/bin:/bin"
    return run(*command, PATH=path, OCL_ICD_VENDORS="/nonexistent", PYTHONPATH="", timeout=900, **options)


def extract(source, folder, top, *more, board="sim", options=""):
    binary = folder / f"{top}.gclbin"
    gatecl("build", source, "--board", board, f"--options={options}", "-o", binary)
    gatecl("inspect", binary, "--extract", folder / top, "--top", top, *more)
    return folder / top
