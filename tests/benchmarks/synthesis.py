"""Builds kernels for the reference board and gives their Verilog to Yosys. Its answers are kept in target/synthesis."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.helpers.paths import ACCEPTANCE, GATECL, ROOT

KEPT = ROOT / "target/synthesis"
WORKLOADS = {path.stem: path for path in sorted((ACCEPTANCE / "kernels").glob("*.cl"))}
NESTS = {path.stem: path for path in sorted((ACCEPTANCE / "loops/kernels").glob("*.cl"))}

# For each resource of the report, how much of it each of Yosys's cells takes.
RESOURCES: dict[str, dict[str, float]] = {
    "luts": {f"LUT{inputs}": 1 for inputs in range(1, 7)}
    | {
        "INV": 1,
        "SRL16E": 1,
        "SRLC32E": 1,
        "RAM32M": 4,
        "RAM64M": 4,
        "RAM32M16": 8,
        "RAM64M8": 8,
        "RAM32X1S": 1,
        "RAM64X1S": 1,
        "RAM128X1S": 2,
        "RAM256X1S": 4,
        "RAM512X1S": 8,
        "RAM64X8SW": 8,
        "RAM32X1D": 2,
        "RAM64X1D": 2,
        "RAM128X1D": 4,
        "RAM256X1D": 8,
        "RAM32X16DR8": 8,
    },
    "flip_flops": {f"FD{kind}E": 1 for kind in "RSCP"},
    "dsps": {"DSP48E2": 1},
    "block_rams": {"RAMB18E2": 0.5, "RAMB36E2": 1},
    "urams": {"URAM288": 1},
}
OTHER_CELLS = re.compile(r"CARRY[48]|MUXF[789]|BUFG|.*gatecl_design_.*")


@dataclass(frozen=True)
class Design:
    verilog: bytes
    report: dict[str, Any]

    def yosys(self, commands: str) -> str:
        """What the commands leave in the file `answer`."""
        # Yosys takes minutes over the loop that zeroes a deep RAM, and the macro leaves that out.
        script = f"read_verilog -DGATECL_RAM_STARTS_AT_ZERO design.v; {commands}"
        version = subprocess.check_output(["yosys", "-V"])
        kept = KEPT / hashlib.sha256(version + script.encode() + self.verilog).hexdigest()
        if not kept.exists():
            KEPT.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=KEPT) as folder:
                Path(folder, "design.v").write_bytes(self.verilog)
                done = subprocess.run(["yosys", "-q", "-p", script], cwd=folder, capture_output=True, check=False)
                assert done.returncode == 0, done.stderr
                Path(folder, "answer").rename(kept)
        return kept.read_text()

    def resources(self) -> dict[str, float]:
        answer = self.yosys("synth_xilinx -family xcup -uram -noiopad; tee -q -o answer stat -json")
        cells: dict[str, int] = json.loads(answer)["design"]["num_cells_by_type"]
        known = {cell for sizes in RESOURCES.values() for cell in sizes}
        unknown = [cell for cell in cells if cell not in known and not OTHER_CELLS.fullmatch(cell)]
        assert not unknown, f"Yosys made cells that are not counted: {unknown}"
        return {
            name: sum(cells.get(cell, 0) * size for cell, size in sizes.items()) for name, sizes in RESOURCES.items()
        }


def design_of(source: Path, *options: str) -> Design:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / source.name).write_bytes(source.read_bytes())
        for arguments in [
            ("build", source.name, "--board", "sim", "-o", "k.gclbin", *options),
            ("inspect", "k.gclbin", "--extract", "."),
        ]:
            done = subprocess.run([GATECL, *arguments], cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode:
                sys.exit(done.stderr)
        return Design((folder / "design.v").read_bytes(), json.loads((folder / "report.json").read_text()))


def count_passes(check: Callable[[str], bool], names: Iterable[str]) -> int:
    """Runs the checks on all processors."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return sum(pool.map(check, names))
