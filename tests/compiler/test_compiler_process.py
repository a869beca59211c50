"""The compiler as the application meets it: a process apart, with a cache."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import gatecl, python
from tests.helpers.kernels import launch
from tests.helpers.paths import RELEASE

STORE = "kernel void store(global int *out) { *out = VALUE; }"
RUN = """
def stored(queue, program):
    result, buffer = np.zeros(1, np.int32), cl.Buffer(queue.context, 0, 4)
    cl.Kernel(program, "store")(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, result, buffer)
    return result[0]
"""


def stored(queue, source, options=()):
    launch(queue, cl.Program(queue.context, source).build(list(options)), 1, result := np.zeros(1, np.int32))
    return result[0]


def own_workers():
    children = [pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()]
    return [int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "gatecl-worker\n"]


def entries(cache):
    return {path: path.stat().st_ino for path in cache.glob("gatecl/builds-*/*/*")}


def test_no_llvm_library_is_mapped_into_the_application(device):
    mapped = python(RUN + f"""
queue = open_queue({device!r})
assert stored(queue, cl.Program(queue.context, {STORE!r}).build("-DVALUE=31337")) == 31337
print(open("/proc/self/maps").read())""").stdout
    libraries = {line.rpartition("/")[2].lower() for line in mapped.splitlines()}
    assert "libgatecl.so" in libraries
    assert not [name for name in libraries if "llvm" in name or "clang" in name]
    assert b"LLVMContextCreate" not in (RELEASE / "libgatecl.so").read_bytes()


def test_a_binary_runs_with_the_compiler_taken_away(device, tmp_path):
    (tmp_path / "store.cl").write_text(STORE)
    target = ["--target", "native"] if device == "cpu" else []
    gatecl("build", "store.cl", "-DVALUE=77", *target, "-o", "store.gclbin", cwd=tmp_path)
    library = shutil.copy(RELEASE / "libgatecl.so", tmp_path)
    python(RUN + f"""
queue = open_queue({device!r})
assert stored(queue, cl.Program(queue.context, [queue.device], [open("store.gclbin", "rb").read()]).build()) == 77
try:
    cl.Program(queue.context, {STORE!r}).build("-DVALUE=1")
    sys.exit("it found a compiler")
except cl.Error as error:
    assert error.code == cl.status_code.COMPILER_NOT_AVAILABLE, error
""", cwd=tmp_path, OCL_ICD_VENDORS=library, XDG_CACHE_HOME=tmp_path, PATH="")


def test_the_worker_stays_alive_and_is_replaced_when_it_dies(cpu_queue):
    assert stored(cpu_queue, STORE, ["-DVALUE=101"]) == 101
    workers = own_workers()
    assert stored(cpu_queue, STORE, ["-DVALUE=102"]) == 102
    assert workers and own_workers() == workers
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert stored(cpu_queue, STORE, ["-DVALUE=103"]) == 103


def test_a_header_that_changes_or_is_shadowed_is_seen(cpu_queue, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    source, options = '#include "value.h"\n' + STORE, ["-I", str(first), "-I", str(second)]
    for folder, value in [(second, 1), (second, 2), (first, 3)]:
        folder.mkdir(exist_ok=True)
        (folder / "value.h").write_text(f"#define VALUE {value}\n")
        assert stored(cpu_queue, source, options) == value


def test_the_cache_serves_a_second_build_and_mends_a_damaged_entry(tmp_path):
    def build():
        gatecl("build", "store.cl", "-DVALUE=5", "--target=native", "-o", "store.gclbin", cwd=tmp_path,
               XDG_CACHE_HOME=tmp_path)
        return (tmp_path / "store.gclbin").read_bytes()

    (tmp_path / "store.cl").write_text(STORE)
    binary, kept = build(), entries(tmp_path)
    assert build() == binary and len(kept) == 1 and entries(tmp_path) == kept
    [entry] = kept
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-50] + bytes(50))
    assert build() == binary and entry.read_bytes() == whole


@pytest.mark.slow
def test_concurrent_and_killed_builds_leave_the_cache_right(tmp_path):
    def build(value, lifetime=None, cache=tmp_path):
        output = tmp_path / f"{value}-{lifetime}-{time.monotonic_ns()}.gclbin"
        command = [RELEASE / "gatecl", "build", "store.cl", f"-DVALUE={value}", "--target=native", "-o", output]
        with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"XDG_CACHE_HOME": str(cache)}) as process:
            try:
                assert process.wait(lifetime) == 0
            except subprocess.TimeoutExpired:
                process.kill()
        return output.read_bytes() if output.exists() else None

    (tmp_path / "store.cl").write_text(STORE)
    expected = [build(value, cache=tmp_path / "other") for value in range(3)]
    cases = [(index % 3, 0.01 * index if index < 15 else None) for index in range(21)]
    with ThreadPoolExecutor(4) as pool:
        binaries = list(pool.map(lambda case: build(*case), cases))
    for (value, lifetime), binary in zip(cases, binaries, strict=True):
        assert binary == expected[value] or (binary is None and lifetime is not None)


def test_a_compiler_elsewhere_builds_for_a_host_that_has_none(tmp_path):
    library = shutil.copy(RELEASE / "libgatecl.so", tmp_path)
    script = RUN + f"""
queue = open_queue("cpu")
assert stored(queue, cl.Program(queue.context, {STORE!r}).build("-DVALUE=9")) == 9"""
    python(script, OCL_ICD_VENDORS=library, GATECL_COMPILER=f"exec:'{RELEASE}/gatecl-worker'")
    broken = f"exec:'{sys.executable}' -c 'exit(\"no licence\")'"
    assert "no licence" in python(script, ok=False, OCL_ICD_VENDORS=library, GATECL_COMPILER=broken).stderr
