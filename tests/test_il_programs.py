"""SPIR-V and SPIR, as an application hands them to the API."""

import numpy as np
import pyopencl as cl
import pytest
from conftest import run

SOURCE = "kernel void k(global int *p) { p[get_global_id(0)] *= 3; }"


def compiled(folder, *flags):
    (folder / "k.cl").write_text(SOURCE)
    run("clang-22", *flags, "-c", "k.cl", "-o", "k.il", cwd=folder)
    return (folder / "k.il").read_bytes()


def assert_triples(queue, program):
    values = np.arange(8, dtype=np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    program.k(queue, (8,), None, buffer)
    cl.enqueue_copy(queue, values, buffer)
    assert (values == 3 * np.arange(8)).all()


def test_spirv_runs_and_a_cut_module_is_refused(queue, tmp_path):
    module = compiled(tmp_path, "--target=spirv64v1.0")
    assert_triples(queue, cl.Program(queue.context, module).build())
    with pytest.raises(cl.Error, match="INVALID_VALUE"):
        cl.Program(queue.context, module[:22]).build()


def test_spir_runs_as_a_binary(queue, tmp_path):
    bitcode = compiled(tmp_path, "--target=spir64", "-emit-llvm")
    assert_triples(queue, cl.Program(queue.context, [queue.device], [bitcode]).build("-x spir -spir-std=1.2"))
