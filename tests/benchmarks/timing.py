"""Times each kernel's longest path with Yosys's `sta`: the logic alone, with the 7 series' delays.

Takes the names of acceptance kernels, or runs all twelve. `--paths` also prints each path.
"""

import re
import sys

from .synthesis import NESTS, WORKLOADS, count_passes, design_of

MOST_NANOSECONDS = 4.5
COMMANDS = ("synth_xilinx -family xc7 -abc9 -flatten; read_verilog -lib -specify +/xilinx/cells_sim.v; "
            "tee -q -o answer sta")


def check(name: str) -> bool:
    design = design_of((WORKLOADS | NESTS)[name])
    answer = design.yosys(COMMANDS)
    nanoseconds = int(re.findall(r"Latest arrival time in .* is (\d+):", answer)[0]) / 1000
    line = f"{name:13} {nanoseconds:.2f} ns; the report estimates {design.report['estimated_fmax_mhz']} MHz"
    path = re.split(r"\n\n|\nWarning", answer[answer.index("Latest arrival") :])[0]
    print(line, *[path] * ("--paths" in sys.argv), sep="\n", flush=True)
    return nanoseconds <= MOST_NANOSECONDS


def main() -> int:
    names = [name for name in sys.argv[1:] if name != "--paths"] or list(WORKLOADS)
    passed = count_passes(check, names)
    print(f"{passed}/{len(names)} have no path above {MOST_NANOSECONDS} ns")
    return passed < len(names)


if __name__ == "__main__":
    sys.exit(main())
