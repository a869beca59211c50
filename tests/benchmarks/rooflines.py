"""For each large workload: the simulated accelerator's own time beside the CPU device's, its share of the roofline,
and its resources. Run it under `gatecl exec`. Takes the names of acceptance kernels, or runs all twelve.

The roofline is the longer of two times. One is the bus's, for reading each input once and writing the output once.
The other is the arithmetic's, if the whole budget went to lanes like the design's and none ever waited.
"""

import json
import subprocess
import sys
from statistics import geometric_mean
from typing import Any

import numpy as np

from tests.helpers.paths import ACCEPTANCE

from .synthesis import WORKLOADS, design_of

BEAT_BYTES = 64
HEADINGS = (
    "workload       lanes  cycles/step  simulated ms   CPU ms  CPU/own  roofline    LUTs  DSPs  BRAMs  URAMs  limit"
)
SIZES = """import json, sys, numpy, workloads
launch = workloads.WORKLOADS[sys.argv[1]](numpy.random.default_rng(1), True)
print(json.dumps([[it.nbytes if isinstance(it, numpy.ndarray) else 0 for it in launch.args], launch.output]))"""


def python(*arguments: str) -> Any:
    return json.loads(subprocess.check_output([sys.executable, "-B", *arguments], cwd=ACCEPTANCE))


def measured(name: str, *arguments: str) -> dict[str, float]:
    row: dict[str, float] = python("measure.py", "--large", "--json", "--seed=1", *arguments, name)[name]
    return row


def bus_cycles(name: str) -> float:
    sizes, output = python("-c", SIZES, name)
    return float(max(sum(sizes) - sizes[output], sizes[output]) / BEAT_BYTES)


def arithmetic_cycles(name: str, report: dict[str, Any]) -> float:
    one_lane = measured(name, "--options=-gatecl-lanes=1")
    busy = one_lane["cycles"] / max(1, one_lane["cycles/step"])
    growth = min(report["allowed_resources"][it] / max(report["resources"][it], 1) for it in ("luts", "dsps"))
    return float(busy / (report["kernels"][0]["lanes"] * growth))


def main() -> None:
    print(HEADINGS)
    rows = []
    for name in sys.argv[1:] or WORKLOADS:
        report, own = design_of(WORKLOADS[name]).report, measured(name)
        (kernel,), used = report["kernels"], report["resources"]
        own_ms, cpu_ms = own["cycles"] / report["clock_mhz"] / 1e3, measured(name, "--device=cpu", "--repeat=9")["ms"]
        share = max(bus_cycles(name), arithmetic_cycles(name, report)) / own["cycles"]
        rows.append((own["cycles/step"], cpu_ms / own_ms, share))
        print(
            f"{name:14}{kernel['lanes']:6}{own['cycles/step']:13.4f}{own_ms:14.2f}{cpu_ms:9.2f}{cpu_ms / own_ms:9.2f}"
            f"{share:10.0%}{used['luts']:8}{used['dsps']:6}{used['block_rams']:7}{used['urams']:7}",
            "",
            *kernel["lanes_limited_by"].values(),
            flush=True,
        )
    steps, ratio, share = (geometric_mean(it) for it in np.transpose(rows))
    print(f"geometric means: {steps:.4f} cycles a step, {ratio:.2f} times the CPU's speed, {share:.0%} of the roofline")


if __name__ == "__main__":
    main()
