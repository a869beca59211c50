"""A build follows all that it reads, whatever is in the cache, and every one of its options."""

import time

import numpy as np
import pyopencl as cl
import pytest

from tests.compiler.test_compiler_process import STORE, entries, stored
from tests.helpers.commands import gatecl, manifest_of
from tests.helpers.kernels import launch
from tests.helpers.paths import RELEASE

INTEL = "int through(int x) { return __fpga_reg(x); }\n"
OR_ZERO = "\n#define VALUE @\n#else\n#define VALUE 0\n#endif"
# A source's start, its options, and the header in which @ is the value.
ROUTES = {
    "a macro of the build's": ('#include "v.h"', [], "#ifdef __fpga_reg" + OR_ZERO),
    "a condition on one": ('#include "v.h"', [], "#if defined(__fpga_reg)" + OR_ZERO),
    "an include under one": (INTEL + '#ifdef CLK_CHANNEL_MEM_FENCE\n#include "v.h"\n#endif', [], "#define VALUE @"),
    "a splice": ('#inc\\\nlude "v.h"', [], "#define VALUE __fpga_reg(@)"),
    "a splice after blanks": ('#inc\\ \t\r\nlude "v.h"', ["-w"], "#define VALUE @"),
    "a splice by a trigraph": ('#inc??/\nlude "v.h"', ["-w"], "#define VALUE @"),
    "a digraph": ('%:include "v.h"', [], "#define VALUE @"),
    "a name in a macro": ("#include NAME", ["-DNAME=<v.h>"], "#define VALUE @"),
    "embedded bytes": ('constant uchar digit[] = {\n#embed "v.h"\n};\n#define VALUE digit[0] - 48', ["-w"], "@"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_an_edit_to_a_header_is_built(cpu_queue, tmp_path, monkeypatch, route):
    start, options, header = ROUTES[route]
    monkeypatch.chdir(tmp_path)
    for value in 1, 2, 1:
        (tmp_path / "v.h").write_text(header.replace("@", str(value)) + "\n")
        assert stored(cpu_queue, f"{start}\n{STORE}", options) == value


@pytest.mark.parametrize("has", ["__has_include", "PASTE(__has_inc, lude)"])
def test_a_header_that_appears_or_goes_is_seen(cpu_queue, tmp_path, has):
    paste = "#define PASTE(a, b) a##b\n" * ("PASTE" in has)
    source = f'{paste}#if {has}("v.h")\n#define VALUE 1\n#else\n#define VALUE 0\n#endif\n{STORE}'
    for is_there in False, True, False:
        (tmp_path / "v.h").touch() if is_there else (tmp_path / "v.h").unlink(missing_ok=True)
        assert stored(cpu_queue, source, ["-I", str(tmp_path)]) == is_there


def test_each_working_directory_has_its_own_headers(cpu_queue, tmp_path, monkeypatch):
    for value in 1, 2:
        (tmp_path / f"{value}/more").mkdir(parents=True)
        (tmp_path / f"{value}/more/v.h").write_text(f"#define VALUE {value}\n")
        monkeypatch.chdir(tmp_path / str(value))
        assert stored(cpu_queue, "#include <v.h>\n" + STORE, ["-I", "more"]) == value


def test_the_time_is_that_of_the_build(cpu_queue):
    pasted = "#define PASTE(a, b) a##b\n#define VALUE PASTE(__TI, ME__)[7] + 256 * PASTE(__TI, ME__)[6]\n"
    builds = [(STORE, ["-DVALUE=__TI'ME__[7]+256*__TI'ME__[6]"]), (pasted + STORE, [])]
    first = [stored(cpu_queue, *build) for build in builds]
    time.sleep(1)
    assert all(stored(cpu_queue, *build) != earlier for build, earlier in zip(builds, first, strict=True))


@pytest.mark.filterwarnings("ignore:Pre-build attribute access")
def test_headers_that_are_given_as_text_count_and_leave_no_trace_of_their_folder(cpu_queue):
    context, binaries = cpu_queue.context, []
    for value in 1, 2, 1:
        header = cl.Program(context, f"#define VALUE __fpga_reg({value})")
        program = cl.Program(context, '#include "v.h"\n' + STORE).compile(headers=[("v.h", header)])
        launch(cpu_queue, cl.link_program(context, [program]), 1, result := np.zeros(1, np.int32))
        assert result[0] == value
        binaries += program.binaries
    assert binaries[0] == binaries[2]


def test_a_build_with_headers_is_kept_once_and_repeats_its_warnings(tmp_path):
    (tmp_path / "k.cl").write_text('#include "v.h"\n' + STORE)
    (tmp_path / "v.h").write_text("#warning mind\n#define VALUE 1\n")
    runs = []
    for _ in range(2):
        said = gatecl("build", "k.cl", "-o", "k.gclbin", cwd=tmp_path, XDG_CACHE_HOME=tmp_path).stderr
        runs.append((said, entries(tmp_path)))
    assert runs[0] == runs[1] and len(runs[0][1]) == 1 and runs[0][0].count("warning: mind") == 1


def test_a_compiler_elsewhere_sees_an_edit(tmp_path):
    (tmp_path / "k.cl").write_text('#include "v.h"\nkernel void NAME(void) {}')
    for name in "first", "second":
        (tmp_path / "v.h").write_text(f"#define NAME {name}\n")
        gatecl("build", "k.cl", "-o", "k", cwd=tmp_path, GATECL_COMPILER=f"exec:'{RELEASE}/gatecl-worker'")
        assert manifest_of(tmp_path / "k")["kernel"][0]["name"] == name


def test_a_word_that_starts_with_a_hash_is_no_comment(cpu_queue, tmp_path, monkeypatch):
    (tmp_path / "#old").mkdir()
    (tmp_path / "#old/v.h").write_text("#ifndef VALUE\n#define VALUE 1\n#endif\n")
    monkeypatch.chdir(tmp_path)
    assert stored(cpu_queue, "#include <v.h>\n" + STORE, ["-I", "#old", "-w\r\n-DVALUE=2"]) == 2
    with pytest.raises(cl.Error, match="the build option `#note` is unknown"):
        stored(cpu_queue, STORE, ["-DVALUE=1", "#note", "-DVALUE=2"])


def test_the_options_of_several_sources_reach_their_link(tmp_path):
    (tmp_path / "k.cl").write_text(STORE)
    (tmp_path / "other.cl").write_text("int unused(void) { return 0; }")
    options = "--options=-DVALUE=1 '-cl-denorms-are-zero' -D 'NOTE=no -gatecl-option'"
    gatecl("build", "k.cl", "other.cl", "--target=native", options, "-o", "k", cwd=tmp_path)
    assert manifest_of(tmp_path / "k")["kernel"][0]["cpu"]["flushes_denormals"]
