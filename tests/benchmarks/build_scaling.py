"""Builds programs of one, three and ten times a size for each device, and prints how the time grows.

Times are CPU time, which a busy machine changes little. The exponent is that between the two larger sizes, where
starting the compiler counts least: 1 is linear, and 2 quadratic.
"""

import argparse
import ctypes
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from math import log
from pathlib import Path

from tests.helpers.paths import GATECL

PR_SET_CHILD_SUBREAPER = 36
FACTORS = (1, 3, 10)
TARGETS = {"cpu": ["--target", "native"], "accelerator": []}


def kernel(body: str, name: str = "k", id: str = "get_global_id(0)") -> str:
    return f"""kernel void {name}(global uint *a, global uint *b, int n) {{
    uint id = {id}, h = a[id];
    {body}
    a[id] = h;
}}
"""


def repeated(count: int, text: str) -> str:
    """With the number of each copy in the place of `#`."""
    return "\n    ".join(text.replace("#", str(number)) for number in range(count))


def unrolled(count: int, text: str) -> str:
    return f"\n    #pragma unroll\n    for (int i = 0; i < {count}; i++) {text}"


TILE = "local uint t[64]; uint l = get_local_id(0);\n    "
EXCHANGE = "t[l] = h; barrier(CLK_LOCAL_MEM_FENCE); h += t[(l + #) & 63]; barrier(CLK_LOCAL_MEM_FENCE);"

# The smallest size, and the program of a size.
SHAPES: dict[str, tuple[int, Callable[[int], str]]] = {
    "statements": (1000, lambda size: kernel(repeated(size, "h = (h ^ #) + (h >> 3);"))),
    "rounds": (300, lambda size: kernel(unrolled(size, "h = (h ^ i) * 0x01000193u + (h >> 13);"), id="0")),
    "branches": (100, lambda size: kernel(repeated(size, "if (h >> (# & 15) & 1) h += b[h & 255]; else h ^= #;"))),
    "returns": (100, lambda size: kernel(repeated(size, "h += b[id + #]; if (h == n) return;"))),
    "loops": (40, lambda size: kernel(repeated(size, "for (int i = 0; i < n; i++) h = h * 3 + (i ^ #);"))),
    "loads": (200, lambda size: kernel(repeated(size, "h = h * 3 + b[id + # * n];"))),
    "stores": (200, lambda size: kernel(unrolled(size, f"b[id * {size} + i] = h + i;"))),
    "updates": (
        100,
        lambda size: kernel(f"for (int j = 0; j < n; j++) {{{unrolled(size, 'a[j + i * n] += b[j] + i;')} }}", id="0"),
    ),
    "barriers": (40, lambda size: kernel(TILE + repeated(size // 2, EXCHANGE))),
    "kernels": (20, lambda size: "".join(kernel(f"h = h * {it} + b[h & 255];", f"k{it}") for it in range(size))),
}


def seconds(source: str, device: str, limit: int) -> float | None:
    """The CPU time of a build with nothing cached, unless it fails."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cl").write_text(source)
        done = subprocess.run(
            [GATECL, "build", "k.cl", "-o", "k.gclbin", *TARGETS[device]],
            cwd=folder,
            env=os.environ | {"XDG_CACHE_HOME": folder},
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)),
        )
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return None if done.returncode else spent() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, metavar="SHAPE", help=f"some of: {', '.join(SHAPES)}")
    parser.add_argument("--device", choices=TARGETS, help="only this one")
    parser.add_argument("--times", type=int, default=1, metavar="N", help="start from N times the usual size")
    parser.add_argument("--limit", type=int, default=60, metavar="SECONDS", help="of one build (default: 60)")
    options = parser.parse_args()
    # The compiler outlives `gatecl`, and its time counts only if this process adopts it.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    for device in [options.device] if options.device else TARGETS:
        print(f"{device:16} {'size':>6}" + "".join(f"{f'x {it}, s':>9}" for it in FACTORS) + "  exponent")
        for name in options.shapes:
            size, source = SHAPES[name]
            size *= options.times
            times = [seconds(source(size * factor), device, options.limit) for factor in FACTORS]
            middle, most = times[-2:]
            growth = f"{log(most / middle, FACTORS[-1] / FACTORS[-2]):10.2f}" if middle and most else ""
            cells = "".join(f"{it:9.2f}" if it else f"{'failed':>9}" for it in times)
            print(f"{name:16} {size:6}{cells}{growth}", flush=True)


if __name__ == "__main__":
    main()
