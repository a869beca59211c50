"""Runs piglit's `cl` profile on one device. Exits with 1 unless exactly the expected tests fail."""

import argparse
import ast
import gzip
import json
import os
import re
import subprocess
import sys
import tomllib
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

import pyopencl as cl

PIGLIT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gatecl/tools/piglit")


def commands() -> dict[str, list[str]]:
    """The profile's tests, by name."""
    tests = {}
    for test in ElementTree.fromstring(gzip.decompress((PIGLIT / "tests/cl.xml.gz").read_bytes())):
        value = ast.literal_eval(test[0].attrib["value"])
        program, *arguments = value if isinstance(value, list) else ["cl-program-tester", str(PIGLIT / value)]
        tests[test.attrib["name"]] = [str(PIGLIT / "bin" / program), *arguments]
    return tests


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def run_test(command: list[str], device: cl.Device, timeout: float) -> tuple[str, str]:
    """The result, and what the test printed."""
    settings = {"PIGLIT_CL_PLATFORM": device.platform.name, "PIGLIT_CL_DEVICE": device.name}
    settings |= {"PIGLIT_SOURCE_DIR": str(PIGLIT), "LD_LIBRARY_PATH": str(PIGLIT / "lib")}
    try:
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, timeout=timeout, check=False)
    except subprocess.TimeoutExpired:
        return "timeout", ""
    output = (done.stdout + done.stderr).decode(errors="replace")
    results = re.findall(r'^PIGLIT: (\{"result".*)', output, re.MULTILINE)
    return json.loads(results[-1])["result"] if results and done.returncode >= 0 else "crash", output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["accelerator", "cpu"])
    parser.add_argument("patterns", nargs="*", default=["*"], help="the tests to run, such as 'api@*' (default: all)")
    parser.add_argument("--platform", default="gatecl", help="part of the platform's name")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each test")
    parser.add_argument("--verbose", action="store_true", help="print every result, and what failed tests printed")
    options = parser.parse_args()
    platform = next(it for it in cl.get_platforms() if options.platform.lower() in it.name.lower())
    device = platform.get_devices(getattr(cl.device_type, options.device.upper()))[0]
    reasons = tomllib.loads(Path(__file__).with_name("expected_failures.toml").read_text())
    expected = reasons["both"] | reasons[options.device]
    tests = {name: it for name, it in commands().items() if matches(name, options.patterns)}

    counts: Counter[str] = Counter()
    surprises = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = pool.map(lambda command: run_test(command, device, options.timeout), tests.values())
        for name, (result, output) in zip(tests, outcomes, strict=True):
            counts[result] += 1
            failed = result not in ("pass", "skip")
            surprising = failed != matches(name, expected)
            surprises += surprising
            if surprising or options.verbose:
                print(f"{result:8}{name}{' (unexpected)' * surprising}", flush=True)
            if failed and options.verbose:
                print(output, flush=True)
    print(f"{device.name}: {', '.join(f'{count} {result}' for result, count in counts.most_common())}")
    return surprises > 0 or not counts["pass"]


if __name__ == "__main__":
    sys.exit(main())
