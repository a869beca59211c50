"""Synthesises kernels with Yosys, and checks that they fit the reference board and that the report's estimate is close.

Takes the names of acceptance kernels or loop nests, or runs all twelve.
"""

import sys

from .synthesis import NESTS, WORKLOADS, count_passes, design_of

TOLERANCE = 0.2


def check(name: str) -> bool:
    design = design_of((WORKLOADS | NESTS)[name])
    line, problems = f"{name:13}", []
    for resource, used in design.resources().items():
        estimate = design.report["resources"][resource]
        line += f"{used:7g} ({estimate:5}) {resource}"
        if used > design.report["allowed_resources"][resource]:
            problems.append(f"too many {resource}")
        if abs(estimate - used) > TOLERANCE * used:
            problems.append(f"the estimate of {resource} is off")
    print(line, *problems, sep="   ", flush=True)
    return not problems


def main() -> int:
    names = sys.argv[1:] or list(WORKLOADS)
    print("Yosys's figures, with the report's estimates in brackets", flush=True)
    passed = count_passes(check, names)
    print(f"{passed}/{len(names)} fit, with estimates within {TOLERANCE:.0%}")
    return passed < len(names)


if __name__ == "__main__":
    sys.exit(main())
