"""Compares two devices on seeded random kernels. Exits with 1 if they differ on any."""

import argparse
import os
import sys

from .case import Case
from .compare import Runner, difference
from .kernels import generate
from .networks import generate_network
from .scope import FEATURES
from .shrink import shrink


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.random_kernels", description=__doc__)
    parser.add_argument("seed", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1, help="how many kernels (default: 1)")
    parser.add_argument("--device", default="accelerator", help="`[PLATFORM:]KIND [BUILD OPTIONS]`")
    parser.add_argument("--reference", default="cpu", help="as --device (default: cpu)")
    parser.add_argument(
        "--without",
        nargs="+",
        default=[],
        choices=FEATURES,
        metavar="FEATURE",
        help=f"leave out some of: {' '.join(FEATURES)}",
    )
    parser.add_argument("--channels", action="store_true", help="make programs of kernels that channels join")
    parser.add_argument("--show", action="store_true", help="print each kernel before it runs")
    parser.add_argument("--shrink", action="store_true", help="print the smallest kernel that fails alike")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    os.environ.setdefault("GATECL_TIMEOUT", "60")
    tested, reference = Runner(options.device), Runner(options.reference)
    failures = 0
    for seed in range(options.seed, options.seed + options.count):
        case = (generate_network if options.channels else generate)(seed, frozenset(options.without))
        if options.show:
            print(case, flush=True)
        if found := difference(case, tested, reference):
            failures += 1
            print(f"seed {seed}: {found.kind}: {found.details}", flush=True)
            if options.shrink:

                def fails_alike(smaller: Case, kind: str = found.kind) -> bool:
                    other = difference(smaller, tested, reference)
                    return other is not None and other.kind == kind

                print(shrink(case, fails_alike), flush=True)
    print(f"{options.count - failures} of {options.count} kernels agree")
    return failures > 0


sys.exit(main())
