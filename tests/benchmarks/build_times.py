"""Times clBuildProgram for each acceptance kernel on the accelerator and on PoCL, in turns, with nothing cached.

PoCL puts off generating machine code until the first launch, and that is not counted against it.
"""

import os
import time
import uuid
import warnings
from pathlib import Path

import pyopencl as cl

from tests.helpers.paths import ACCEPTANCE

ROUNDS = 3


def context_on(platform: str, kind: int) -> cl.Context:
    found = next(it for it in cl.get_platforms() if platform in it.name.lower())
    return cl.Context(found.get_devices(kind)[:1])


def build_ms(context: cl.Context, kernel: Path) -> float:
    unseen = kernel.read_text().replace(f"void {kernel.stem}(", f"void k{uuid.uuid4().hex}(")
    started = time.perf_counter()
    cl.Program(context, unseen).build()
    return (time.perf_counter() - started) * 1e3


def main() -> None:
    os.environ["PYOPENCL_NO_CACHE"] = "1"
    warnings.simplefilter("ignore")
    contexts = context_on("gatecl", cl.device_type.ACCELERATOR), context_on("portable", cl.device_type.CPU)
    ratios = []
    for kernel in sorted(ACCEPTANCE.glob("kernels/*.cl")):
        rounds = [[build_ms(context, kernel) for context in contexts] for _ in range(ROUNDS)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        ratios.append(ours / theirs)
        print(f"{kernel.stem:14} {ours:8.0f} ms against {theirs:8.0f} ms {ratios[-1]:6.2f} x")
    print(f"{min(ratios):.2f} to {max(ratios):.2f} x PoCL's time")


if __name__ == "__main__":
    main()
