"""Prints what one call of each math function takes, by Yosys, over a kernel that only copies.

Takes names such as `float.exp`, or runs those that have a goal.
"""

import sys
import tempfile
from functools import cache
from pathlib import Path

from .synthesis import count_passes, design_of

# In LUTs. Those for doubles are a fifth of what the CPU's code for them takes as hardware.
GOALS = {"float.exp": 1300, "float.log": 1300, "float.sin": 3000, "float.tanh": 3000, "float.erf": 4000,
         "double.exp": 6400, "double.sin": 30200}


@cache
def resources(real: str, function: str) -> dict[str, float]:
    arguments = "in[i], out[i]" if function == "pow" else "in[i]"
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "k.cl")
        source.write_text(f"kernel void k(global {real} *out, global const {real} *in) {{\n"
                          f"    size_t i = get_global_id(0);\n    out[i] = {function}({arguments});\n}}\n")
        return design_of(source, "--options=-gatecl-lanes=1").resources()


def check(name: str) -> bool:
    real, function = name.split(".")
    more = {resource: used - resources(real, "")[resource] for resource, used in resources(real, function).items()}
    goal = f"; the goal is {GOALS[name]} LUTs" if name in GOALS else ""
    print(f"{name:13}", *(f"{used:6g} {resource}" for resource, used in more.items()), goal, flush=True)
    return more["luts"] <= GOALS.get(name, more["luts"])


def main() -> int:
    names = sys.argv[1:] or list(GOALS)
    passed = count_passes(check, names)
    print(f"{passed}/{len(names)} are within their goals")
    return passed < len(names)


if __name__ == "__main__":
    sys.exit(main())
