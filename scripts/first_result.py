"""Times a workload from source to its first result, with nothing cached, on two engines of the simulator.

Run it under `gatecl exec`. Each time is that of a whole Python process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MEASURE = Path(__file__).resolve().parent.parent / "tests/acceptance/measure.py"
TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gatecl/tools")


def seconds(workload: str, engine: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        Path(cache, "gatecl").mkdir()
        Path(cache, "gatecl/tools").symlink_to(TOOLS)
        settings = {"XDG_CACHE_HOME": cache, "GATECL_ENGINE": engine, "PYOPENCL_NO_CACHE": "1"}
        started = time.perf_counter()
        done = subprocess.run([sys.executable, "-B", MEASURE, "--here", workload], env=os.environ | settings,
                              stdout=subprocess.PIPE, text=True, check=True)
        if "failure" in done.stdout:
            sys.exit(f"{workload} on {engine}: {done.stdout}")
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["vadd"], help="(default: vadd, the least for Verilator)")
    for workload in parser.parse_args().workloads:
        ours, theirs = (seconds(workload, engine) for engine in ["compiled", "verilator"])
        print(f"{workload:14} {ours:6.2f} s compiled, {theirs:6.1f} s on Verilator: 1/{theirs / ours:.0f} of its time")


if __name__ == "__main__":
    main()
