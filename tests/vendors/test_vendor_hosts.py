"""`--as`: the habits of host programs that were written for Xilinx's and Intel's SDKs."""

import pyopencl as cl
import pytest

from tests.helpers.commands import gatecl, python, run
from tests.helpers.paths import ROOT

FILES = ROOT / "tests/vendors"
PLATFORMS = {"xilinx": "Xilinx", "intel": "Intel(R) FPGA SDK for OpenCL(TM)", "altera": "Altera SDK for OpenCL"}
MACROS = {"": [], "xilinx": ["__xilinx__"], "intel": ["INTELFPGA_CL", "ALTERA_CL"], "altera": ["ALTERA_CL"]}


def compile_host(folder, vendor, language="c"):
    run("g++" if language == "c++" else "cc", "-x", language, "-Wall", "-Wextra", "-Werror", f"-D{vendor.upper()}",
        "-I", ROOT / "include", FILES / "host.c", "-o", folder / "host", "-lOpenCL")
    return folder / "host"


@pytest.mark.parametrize(("vendor", "language"), [
    ("xilinx", "c"), ("xilinx", "c++"), ("intel", "c++"), ("altera", "c"),
])
def test_a_host_program_keeps_its_habits(vendor, language, tmp_path):
    binary = tmp_path / ("step.xclbin" if vendor == "xilinx" else "step.aocx")
    gatecl("build", "--as", vendor, FILES / "step.cl", "-DSTEP=5", "-o", binary)
    host = compile_host(tmp_path, vendor, language)
    assert gatecl("exec", "--as", vendor, "--", host, PLATFORMS[vendor], binary).stdout == "right\n"


@pytest.mark.parametrize("vendor", MACROS)
def test_programs_from_source_get_the_vendor_s_macros_and_the_version_says_gatecl(vendor):
    script = """
        queue = open_queue("cpu")
        source = "".join(f"#ifdef {name}\\nkernel void has_{name}() {{}}\\n#endif\\n" for name in sys.argv[1:])
        program = cl.Program(queue.context, source + "kernel void last() {}").build("-w")
        assert "-D" not in program.get_build_info(queue.device, cl.program_build_info.OPTIONS)
        print(queue.device.platform.version, program.kernel_names, sep="\\n")
    """
    version, kernels = python(script, *MACROS["xilinx"], *MACROS["intel"], GATECL_AS=vendor).stdout.splitlines()
    assert "gatecl" in version and set(kernels.split(";")) == {"last", *(f"has_{it}" for it in MACROS[vendor])}


def test_without_the_flag_the_specification_holds(accelerator_queue):
    context = accelerator_queue.context
    built = cl.Program(context, "kernel void k() {}").build()
    unbuilt = cl.Program(context, context.devices, built.binaries)
    for attempt, code in [(lambda: cl.Kernel(built, "k:{k_1}"), "INVALID_KERNEL_NAME"),
                          (lambda: cl.Kernel(unbuilt, "k"), "INVALID_PROGRAM_EXECUTABLE"),
                          (lambda: cl.Buffer(context, 1 << 16, 4), "INVALID_VALUE"),
                          (lambda: cl.Buffer(context, 1 << 31, 4), "INVALID_VALUE")]:
        with pytest.raises(cl.Error, match=code):
            attempt()
    assert context.devices[0].platform.name == "gatecl" and len(context.devices[0].platform.get_devices()) == 2


def test_an_unknown_vendor_is_named():
    assert "is not xilinx, intel or altera" in gatecl("exec", "--as", "amd", "--", "true", ok=False).stderr
    assert "GATECL_AS: `amd` is not" in python("cl.get_platforms()[0].name", GATECL_AS="amd").stderr


def test_an_aocx_is_answered_with_the_command_that_builds_it(tmp_path):
    aocx = tmp_path / "k.aocx"
    (tmp_path / "k.c").write_text('__attribute__((section(".acl.fpga.bin"))) char bitstream[9];')
    run("cc", "-c", tmp_path / "k.c", "-o", aocx)
    for command in [["inspect"], ["pack", "-o", tmp_path / "out"], ["build", "-o", tmp_path / "out"],
                    ["exec", "--as", "intel", "--", compile_host(tmp_path, "intel"), PLATFORMS["intel"]]]:
        assert "from its source, with `gatecl build --as intel" in gatecl(*command, aocx, ok=False).stderr
