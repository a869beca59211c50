"""What `examples/` and `gatecl new` give people, run as they would."""

import re
import struct
import sys

import pytest

from tests.helpers.commands import gatecl, on_path, run
from tests.helpers.paths import ROOT

EXAMPLES = ROOT / "examples"


@pytest.mark.slow
def test_the_demo_draws_the_same_picture_on_both_devices(tmp_path):
    program, picture = tmp_path / "mandelbrot", tmp_path / "picture.bmp"
    run("cc", "-Wall", "-Wextra", "-Werror", "-o", program, EXAMPLES / "c/mandelbrot.c", "-lOpenCL")
    printed = gatecl("exec", "--", program, EXAMPLES / "c/mandelbrot.cl", picture, OCL_ICD_VENDORS="").stdout
    assert "172800 of 172800 pixels are equal" in printed
    assert int(re.search(r"(\d+) cycles", printed)[1]) > 172800 // 128
    pixels = struct.unpack_from("<172800I", picture.read_bytes(), 54)
    assert pixels[180 * 480 + 330] == 0 and pixels[0] != 0 and len(set(pixels)) > 20


def test_the_python_example_counts_right():
    assert "256 of 256 counts" in gatecl("exec", "--", sys.executable, EXAMPLES / "python/histogram.py").stdout


@pytest.mark.slow
def test_the_rust_example_sums_right():
    command = ["cargo", "run", "--locked", "--target-dir", ROOT / "target/rust-example"]
    assert "1000 of 1000 sums" in gatecl("exec", "--", *command, cwd=EXAMPLES / "rust", timeout=900).stdout


@pytest.mark.parametrize(("name", "cases"), [("testing", 4), ("rtl", 1), ("tuning", 2)])
def test_the_test_files_pass_on_the_simulator(name, cases):
    said = gatecl("test", EXAMPLES / name / "tests.toml", "--board", "sim").stdout
    assert said.endswith(f"\n{cases} passed, 0 failed\n") and "more under stalls" in said


def test_a_new_project_passes_the_steps_of_its_workflow(tmp_path):
    folder = tmp_path / "mon projet d'été"
    suggested = gatecl("new", folder).stdout.splitlines()[1:]
    steps = re.findall(r"- run: (.*)", (folder / ".github/workflows/test.yml").read_text())
    for commands, place in [(suggested, tmp_path), (steps, folder)]:
        said = run("sh", "-ec", "\n".join(commands), cwd=place, PATH=on_path(), CFLAGS="-Wall -Wextra -Werror").stdout
        assert "2 passed, 0 failed" in said and "1024 of 1024 results are right" in said
    assert 'failures="0"' in (folder / "results.xml").read_text()


def test_new_overwrites_nothing(tmp_path):
    (tmp_path / "host.c").write_text("mine")
    assert "host.c is there already" in gatecl("new", tmp_path, ok=False).stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("host.c", "mine")]
