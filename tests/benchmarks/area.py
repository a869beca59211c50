"""Synthesises kernels with Yosys, and checks that they fit the reference board and that the report's estimate is close.

Takes the names of acceptance kernels, or runs all twelve. Yosys's figures are kept in target/area.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.helpers.paths import ACCEPTANCE, GATECL, ROOT

KERNELS = ACCEPTANCE / "kernels"
KEPT = ROOT / "target/area"
ROOM = tomllib.loads((ROOT / "boards/sim.toml").read_text())["room"]
FACTOR = 1.5
# Yosys takes minutes over the loop that zeroes a deep RAM, and the macro leaves that out.
SCRIPT = ("read_verilog -DGATECL_RAM_STARTS_AT_ZERO design.v; "
          "synth_xilinx -family xcup -uram -noiopad; tee -q -o cells.json stat -json")

# For each resource, its name in the report and how much of it each of Yosys's cells takes.
RESOURCES: dict[str, tuple[str, dict[str, float]]] = {
    "lut": ("LUTs", {f"LUT{inputs}": 1 for inputs in range(1, 7)} | {
        "INV": 1, "SRL16E": 1, "SRLC32E": 1, "RAM32M": 4, "RAM64M": 4, "RAM32M16": 8, "RAM64M8": 8,
        "RAM32X1S": 1, "RAM64X1S": 1, "RAM128X1S": 2, "RAM256X1S": 4, "RAM512X1S": 8, "RAM64X8SW": 8,
        "RAM32X1D": 2, "RAM64X1D": 2, "RAM128X1D": 4, "RAM256X1D": 8, "RAM32X16DR8": 8}),
    "dsp": ("DSPs", {"DSP48E2": 1}),
    "bram": ("block RAMs", {"RAMB18E2": 0.5, "RAMB36E2": 1}),
    "uram": ("URAMs", {"URAM288": 1}),
}
OTHER_CELLS = re.compile(r"FD[RSCP]E|CARRY[48]|MUXF[789]|BUFG|.*gatecl_design_.*")


def synthesise(folder: Path) -> dict[str, int]:
    """The number of cells of each kind that the folder's design.v takes."""
    version = subprocess.check_output(["yosys", "-V"])
    kept = KEPT / f"{hashlib.sha256(version + SCRIPT.encode() + (folder / 'design.v').read_bytes()).hexdigest()}.json"
    if not kept.exists():
        subprocess.run(["yosys", "-q", "-w", "Resizing cell port", "-p", SCRIPT], cwd=folder, check=True)
        KEPT.mkdir(parents=True, exist_ok=True)
        kept.with_suffix(".part").write_bytes((folder / "cells.json").read_bytes())
        kept.with_suffix(".part").rename(kept)
    return dict(json.loads(kept.read_text())["design"]["num_cells_by_type"])


def check(name: str) -> bool:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for arguments in [("build", str(KERNELS / f"{name}.cl"), "--board", "sim", "-o", "k.gclbin"),
                          ("inspect", "k.gclbin", "--extract", ".")]:
            done = subprocess.run([GATECL, *arguments], cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode:
                sys.exit(done.stderr)
        report, cells = (folder / "report.txt").read_text(), synthesise(folder)
    counted = {cell for _, sizes in RESOURCES.values() for cell in sizes}
    problems = [f"unknown cell {cell}" for cell in cells if cell not in counted and not OTHER_CELLS.fullmatch(cell)]
    line = f"{name:13}"
    for resource, (label, sizes) in RESOURCES.items():
        used = sum(count * sizes.get(cell, 0) for cell, count in cells.items())
        estimate = int(re.findall(rf"(\d+) of \d+ {label}", report)[0])
        line += f"{used:8g} ({estimate:5}) {label}"
        if used > ROOM[resource]:
            problems.append(f"too many {label}")
        # The report counts whole block RAMs.
        if used > FACTOR * estimate or estimate > FACTOR * -(-used // 1):
            problems.append(f"the estimate of {label} is off")
    print(line, *problems, sep="   ", flush=True)
    return not problems


def main() -> int:
    names = sys.argv[1:] or sorted(path.stem for path in KERNELS.glob("*.cl"))
    print("Yosys's figures, with the report's estimates in brackets", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(check, names))
    print(f"{passed}/{len(names)} fit, with estimates within a factor of {FACTOR}")
    return passed < len(names)


if __name__ == "__main__":
    sys.exit(main())
