"""Runs designs' source in Verilator beside gatecl's netlist, on random inputs, and compares the ports each cycle."""

import argparse
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

from .judge import Design, judge
from .modules import write_design

# Designs for each run of the C++ compiler.
BATCH = 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.rtl_judge", description=__doc__)
    parser.add_argument("--cycles", type=int, default=2000, help="for each design (default: 2000)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep generated sources in this folder")
    commands = parser.add_subparsers(dest="command", required=True)
    generated = commands.add_parser("random", help="judge generated modules, which must all agree")
    generated.add_argument("seed", type=int, help="the first seed; even ones give Verilog, odd ones SystemVerilog")
    generated.add_argument("count", type=int, nargs="?", default=1)
    given = commands.add_parser("files", help="judge modules of these files")
    given.add_argument("files", type=Path, nargs="+")
    given.add_argument("--top", action="append", required=True, metavar="MODULE[,PARAMETER=VALUE...]")
    return parser.parse_args()


def given_design(files: list[Path], top: str) -> Design:
    module, *settings = top.split(",")
    parameters = {name: int(value, 0) for name, value in (setting.split("=") for setting in settings)}
    return Design([file.resolve() for file in files], module, parameters)


def main() -> int:
    options = parse_arguments()
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as sources:
        if options.command == "files":
            designs = [given_design(options.files, top) for top in options.top]
        else:
            folder = Path(options.keep or sources).resolve()
            folder.mkdir(exist_ok=True)
            designs = [write_design(options.seed + index, folder) for index in range(options.count)]
        for first in range(0, len(designs), BATCH):
            batch = designs[first:first + BATCH]
            with tempfile.TemporaryDirectory() as scratch:
                verdicts = judge(batch, Path(scratch), options.cycles)
            for design, verdict in zip(batch, verdicts, strict=True):
                counts[verdict.kind] += 1
                if verdict.kind != "agreed":
                    print(f"{design.top}: {verdict.kind}\n{textwrap.indent(verdict.details, '    ')}", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in ["agreed", "differed", "refused", "unjudged"]))
    return counts["agreed"] != len(designs)


sys.exit(main())
