"""Runs seeded random host programs. Exits with 1 if one goes wrong, or a kind of situation is never reached."""

import argparse
import os
import sys
import threading
import warnings
from collections import Counter

import pyopencl as cl

from .generate import generate
from .program import Program
from .run import Devices, Run
from .shrink import shrink
from .situations import Survey, expected

# The host's pause after each step, in seconds. Seeds take turns with them, and while a program shrinks it
# tries them all, since most faults depend on timing.
PAUSES = [0, 2e-4]
PATIENCE_SECONDS = 120


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.random_hosts", description=__doc__)
    parser.add_argument("seed", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1, help="how many programs (default: 1)")
    parser.add_argument("--device", default="all", choices=["all", "accelerator", "cpu"], help="those of the context")
    parser.add_argument("--show", action="store_true", help="print each program before it runs")
    parser.add_argument("--situations", action="store_true", help="count them, and fail if one is never reached")
    return parser.parse_args()


def run(program: Program, on: Devices, pause: float) -> Run:
    def give_up() -> None:
        print(f"this program has not ended after {PATIENCE_SECONDS} s:\n{program}", flush=True)
        os._exit(1)

    timer = threading.Timer(PATIENCE_SECONDS, give_up)
    timer.start()
    try:
        return Run(program, on, pause)
    finally:
        timer.cancel()


def shrunk(program: Program, fault: str, on: Devices) -> str:
    faults = [fault]

    def fails(smaller: Program) -> bool:
        found = next((it for pause in 2 * PAUSES for it in run(smaller, on, pause).faults), None)
        faults.extend([found] if found else [])
        return found is not None

    return f"{shrink(program, fails)}\n{faults[-1]}"


def main() -> int:
    options = parse_arguments()
    warnings.simplefilter("ignore", cl.CompilerWarning)
    platform = next(it for it in cl.get_platforms() if it.name == "gatecl")
    on = Devices(platform.get_devices(getattr(cl.device_type, options.device.upper())))
    reached: Counter[str] = Counter()
    for seed in range(options.seed, options.seed + options.count):
        program = generate(seed, len(on.devices))
        if options.show:
            print(program, flush=True)
        done = run(program, on, PAUSES[seed % len(PAUSES)])
        if done.faults:
            print(f"seed {seed} goes wrong, and shrinks to:", flush=True)
            print(shrunk(program, done.faults[0], on))
            return 1
        if options.situations:
            reached.update({*Survey(program), *done.seen})
    wanted = expected(len(on.devices)) if options.situations else []
    for situation in wanted:
        print(f"{reached[situation] or 'NEVER':>6} {situation}")
    print(f"{options.count} programs agree with the model on {' and '.join(it.name for it in on.devices)}")
    return not all(reached[situation] for situation in wanted)


sys.exit(main())
