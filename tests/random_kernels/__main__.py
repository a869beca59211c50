"""Runs seeded random kernels on the devices. Exits with 1 if any gives a wrong result."""

import argparse
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from .generators import GENERATORS
from .nests.kernels import ODDS
from .scope import FEATURES
from .trial import Report, Settings, prepare_process, try_seeds

# The seeds that a process is given at a time.
SHARE = 50


def parse_arguments() -> argparse.Namespace:
    features = sorted({*FEATURES, *ODDS})
    parser = argparse.ArgumentParser(prog="python -m tests.random_kernels", description=__doc__)
    parser.add_argument("seed", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1, help="how many kernels (default: 1)")
    parser.add_argument("--generator", choices=GENERATORS, help="only this one (default: a mix)")
    parser.add_argument("--channels", dest="generator", action="store_const", const="channels", help="that generator")
    parser.add_argument(
        "--device", action="append", help="`[PLATFORM:]KIND [BUILD OPTIONS]`; may repeat (default: accelerator and cpu)"
    )
    parser.add_argument(
        "--reference", default="cpu -cl-opt-disable", help="for kernels that have no model (default: %(default)s)"
    )
    parser.add_argument(
        "--without",
        nargs="+",
        default=[],
        choices=features,
        metavar="FEATURE",
        help=f"leave out some of: {' '.join(features)}",
    )
    parser.add_argument("--batch", type=int, default=5, metavar="N", help="nests in a program (default: %(default)s)")
    parser.add_argument("--show", action="store_true", help="print each kernel")
    parser.add_argument(
        "--shrink",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="print the smallest kernel that fails alike (default: yes)",
    )
    parser.add_argument("--failures", type=int, default=10, metavar="N", help="stop after N (default: %(default)s)")
    return parser.parse_args()


def reports(settings: Settings, seeds: range) -> Iterator[Report]:
    """Odd seeds run under stalls. If `GATECL_STALLS` is set, all do."""
    stalls = os.environ.get("GATECL_STALLS")
    halves = [ProcessPoolExecutor(1, get_context("spawn"), prepare_process, (it,)) for it in (stalls, stalls or "1")]
    try:
        shares = [seeds[at + odd : at + 2 * SHARE : 2] for at in range(0, len(seeds), 2 * SHARE) for odd in (0, 1)]
        for trial in [halves[share[0] % 2].submit(try_seeds, settings, share) for share in shares if share]:
            yield from trial.result()
    finally:
        for half in halves:
            half.shutdown(cancel_futures=True)


def main() -> int:
    options = parse_arguments()
    devices = tuple(options.device or ["accelerator", "cpu"])
    without = frozenset(options.without)
    settings = Settings(
        options.generator, devices, options.reference, without, options.batch, options.show, options.shrink
    )
    kernels, failures = Counter[str](), 0
    remarks = defaultdict[str, Counter[str]](Counter)
    for report in reports(settings, range(options.seed, options.seed + options.count)):
        print(report.text, end="", flush=True)
        kernels[report.generator] += 1
        remarks[report.generator].update(report.remarks)
        failures += not report.agrees
        if failures == options.failures:
            break
    for generator, count in kernels.items():
        reached = ", ".join(f"{name} {times}" for name, times in sorted(remarks[generator].items()))
        print(f"{generator}: {count} kernels reached: {reached}")
    print(f"{kernels.total() - failures} of {kernels.total()} kernels agree")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
