"""Programs that arrive compiled: SPIR-V, SPIR 1.2, and objects to link."""

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import gatecl, python, run
from tests.helpers.kernels import launch

SOURCE = """typedef struct { int a; float b; } Pair;
kernel void k(global float *out, Pair pair, local int *count) {
    size_t i = get_global_id(0);
    if (get_local_id(0) == 0) *count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(count, pair.a);
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore2(fmax(vload2(i, out), (float2)pair.b) + exp2((float)*count), i, out); }"""
# With the metadata and the mangling that SPIR 1.2 has, and today's Clang has not.
SPIR = """target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
target triple = "spir64-unknown-unknown"
declare spir_func i64 @_Z13get_global_idj(i32)
declare spir_func <2 x float> @_Z6vload2mPKU3AS1f(i64, ptr addrspace(1))
define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %i = call spir_func i64 @_Z13get_global_idj(i32 0)
  %pair = call spir_func <2 x float> @_Z6vload2mPKU3AS1f(i64 %i, ptr addrspace(1) %in)
  %x = extractelement <2 x float> %pair, i32 0
  %y = extractelement <2 x float> %pair, i32 1
  %rest = frem float %x, %y
  %at = getelementptr float, ptr addrspace(1) %out, i64 %i
  store float %rest, ptr addrspace(1) %at
  ret void
}
!opencl.kernels = !{!0}
!0 = !{ptr @k, !1, !2, !3}
!1 = !{!"kernel_arg_type", !"float*", !"float*"}
!2 = !{!"kernel_arg_name", !"out", !"in"}
!3 = !{!"reqd_work_group_size", i32 2, i32 1, i32 1}
"""


def spirv(folder, level):
    (folder / "k.cl").write_text(SOURCE)
    run("clang-22", "--target=spirv64v1.0", level, "-c", "k.cl", "-o", "k.spv", cwd=folder)
    return folder / "k.spv"


def spir(folder, text):
    (folder / "k.ll").write_text(text)
    run("llvm-as-22", "k.ll", cwd=folder)
    return folder / "k.bc"


def built(queue, module):
    target = ["--target", "native"] if queue.device.type == cl.device_type.CPU else []
    gatecl("build", module, "-o", module.with_suffix(".gclbin"), *target)
    return cl.Program(queue.context, [queue.device], [module.with_suffix(".gclbin").read_bytes()]).build()


def refusal(module, contents):
    module.write_bytes(contents)
    return gatecl("build", module, "-o", module.with_suffix(".gclbin"), ok=False).stderr


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_spirv_runs_from_a_binary_and_through_the_api(queue, tmp_path, level):
    module, pair = spirv(tmp_path, level), np.int32(1).tobytes() + np.float32(3).tobytes()
    for program in [built(queue, module), cl.Program(queue.context, module.read_bytes()).build()]:
        launch(queue, program, 8, out := np.arange(16, dtype=np.float32), pair, cl.LocalMemory(4), group=4)
        np.testing.assert_allclose(out, np.arange(16).clip(3) + 16, 1e-6)
    with pytest.raises(cl.Error, match="INVALID_VALUE"):
        cl.Program(queue.context, module.read_bytes()[:22]).build()


def test_today_s_spir_runs_as_a_binary(queue, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *p) { p[get_global_id(0)] *= 3; }")
    run("clang-22", "--target=spir64", "-emit-llvm", "-c", "k.cl", cwd=tmp_path)
    program = cl.Program(queue.context, [queue.device], [(tmp_path / "k.bc").read_bytes()])
    launch(queue, program.build("-x spir -spir-std=1.2"), 8, values := np.arange(8, dtype=np.int32))
    assert (values == 3 * np.arange(8)).all()


def test_spir_runs(queue, tmp_path):
    program, out = built(queue, spir(tmp_path, SPIR)), np.zeros(2, np.float32)
    launch(queue, program, 2, out, np.float32([7, 2, -9.5, 4]), group=2)
    assert out.tolist() == [1, -1.5]
    assert program.k.get_work_group_info(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, queue.device) == [2, 1, 1]


def test_spir_s_shifts_wrap_and_its_unwritten_variables_are_constant(queue, tmp_path):
    text = SPIR[:SPIR.index("define")] + """@text = private addrspace(2) constant [2 x i8] c"\\03\\05"
        @start = global ptr addrspace(2) @text
        define spir_kernel void @k(ptr addrspace(1) %out) {
          %i = call spir_func i64 @_Z13get_global_idj(i32 0)
          %at = getelementptr i32, ptr addrspace(1) %out, i64 %i
          %amount = load i32, ptr addrspace(1) %at
          %text = load ptr addrspace(2), ptr @start
          %first = load i8, ptr addrspace(2) %text
          %wide = zext i8 %first to i32
          %shifted = shl i32 %wide, %amount
          store i32 %shifted, ptr addrspace(1) %at
          ret void }
        !opencl.kernels = !{!0}
        !0 = !{ptr @k}"""
    amounts = np.arange(-64, 64, dtype=np.int32)
    launch(queue, built(queue, spir(tmp_path, text)), len(amounts), out := amounts.copy())
    assert (out == np.int32(3) << (amounts & 31)).all()
    written = spir(tmp_path, text.replace("ret void", "store ptr addrspace(2) null, ptr @start ret void"))
    assert "`start` outlives a launch" in refusal(written, written.read_bytes())


def test_malformed_modules_get_a_message(tmp_path):
    module = spirv(tmp_path, "-O2")
    whole = module.read_bytes()
    for damaged in [whole[:22], whole[:20] + bytes(8), whole[:20] + b"\xff\x7f\x01\x00" + whole[20:]]:
        assert "SPIR-V module is malformed" in refusal(module, damaged)
    module = spir(tmp_path, SPIR)
    assert "bitcode is malformed" in refusal(module, module.read_bytes()[:400])
    assert "devices take `spir64`" in refusal(module, spir(tmp_path, SPIR.replace("spir64", "spir")).read_bytes())


def test_objects_and_libraries_link(queue):
    def compiled(source, **options):
        return cl.Program(queue.context, source).compile(**options)

    header = cl.Program(queue.context, "int scaled(int); extern constant int factor;")
    main = compiled(
        '#include "lib/api.h"\nkernel void k(global int *p) { *p = scaled(*p) + factor; }',
        headers=[("lib/api.h", header)],
    )
    parts = [compiled("constant int factor = 6;"), compiled("int scaled(int n) { return min(n, 5) * 100; }")]
    library = cl.link_program(queue.context, parts, "-create-library")
    out = np.int32([7])
    launch(queue, cl.link_program(queue.context, [main, library]), 1, out)
    assert out[0] == 506
    for wrong in [[main, parts[0]], [main, parts[1]], [main, library, parts[1]]]:
        with pytest.raises(cl.Error, match="LINK_PROGRAM_FAILURE"):
            cl.link_program(queue.context, wrong)


def test_a_failed_link_s_program_may_be_released_twice_as_pyopencl_does():
    """glibc's settings make it overwrite all that is freed."""
    script = """
        context = open_queue("cpu").context
        unfinished = cl.Program(context, "int f(); kernel void k(global int *p) { *p = f(); }").compile()
        try:
            cl.link_program(context, [unfinished])
        except cl.Error as error:
            print(error)"""
    done = python(script, GLIBC_TUNABLES="glibc.malloc.tcache_count=0:glibc.malloc.perturb=165")
    assert "LINK_PROGRAM_FAILURE" in done.stdout
