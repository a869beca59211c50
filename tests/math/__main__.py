"""Tries the accelerator's math functions on every float, and on a billion doubles, against the C library.

The simulator would take days. So the host runs the kernel as the front end leaves it, with the hardware's operators
translated into C. tests/compiler/test_math.py checks that the simulator gives the same bits.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .native import FUNCTIONS, sweep, write_operators


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.math", description=__doc__)
    parser.add_argument("names", nargs="*", help="such as float.exp, double or sin (default: all)")
    parser.add_argument("--one-in", type=int, default=1, metavar="N", help="try only one input in N")
    options = parser.parse_args()
    cases = [(real, name) for real in ("float", "double") for name, it in FUNCTIONS.items() if real in it.types]
    cases = [it for it in cases if not options.names or {*it, ".".join(it)} & set(options.names)]

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        operators = write_operators(Path(folder))

        def check(case: tuple[str, str]) -> bool:
            found, bound = sweep(operators, *case, options.one_in), FUNCTIONS[case[1]].bound_for(case[0])
            verdict = "" if found.error <= bound else f"  TOO MUCH: {found.result} at {found.input}"
            print(
                f"{'.'.join(case):14}{found.tried:>14,} inputs, off by {found.error:5.2f} of {bound} ulp{verdict}",
                flush=True,
            )
            return not verdict

        passed = sum(pool.map(check, cases))
    print(f"{passed}/{len(cases)} are within their bounds")
    return passed < len(cases)


if __name__ == "__main__":
    sys.exit(main())
