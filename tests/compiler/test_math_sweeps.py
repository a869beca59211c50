"""What `make math` rests on: its code gives the simulator's bits, and the tables are those of their script."""

import ctypes
import sys

import numpy as np
import pytest

from tests.compiler.test_math import inputs
from tests.helpers.commands import run
from tests.helpers.kernels import TYPES, evaluate
from tests.helpers.paths import ROOT
from tests.math import native

# Together they use each of the hardware's operators.
NAMES = [
    "exp2",
    "exp10",
    "expm1",
    "log1p",
    "log2",
    "log10",
    "tan",
    "sinpi",
    "acos",
    "atan",
    "sinh",
    "tanh",
    "asinh",
    "rsqrt",
    "cbrt",
    "erf",
    "erfc",
    "tgamma",
]


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    return native.write_operators(tmp_path_factory.mktemp("operators"))


@pytest.mark.slow
@pytest.mark.parametrize("real", ["float", "double"])
def test_the_sweeps_compute_what_the_simulator_does(accelerator_queue, operators, tmp_path, real):
    with np.errstate(all="ignore"):
        x = inputs(TYPES[real], 400)["x"][870:].copy()
    simulated = evaluate(accelerator_queue, [f"{name}(x)" for name in NAMES], real, x=x)
    cases = " : ".join(f"i % {len(NAMES)} == {at} ? {name}(x)" for at, name in enumerate(NAMES))
    run(
        "cc",
        "-shared",
        native.compile_kernel(operators, tmp_path / "k", real, f"{cases} : 0"),
        "-lm",
        "-o",
        tmp_path / "k.so",
    )
    repeated = x.repeat(len(NAMES))
    out = np.empty_like(repeated)
    ctypes.CDLL(tmp_path / "k.so").kernel(out.ctypes, repeated.ctypes, len(out))
    np.testing.assert_array_equal(out.reshape(len(x), -1).T, simulated)


def test_a_sweep_finds_the_error_of_a_function_and_that_of_a_wrong_one(operators, monkeypatch):
    assert 0.5 < native.sweep(operators, "float", "exp", 40_009).error < 1
    monkeypatch.setitem(native.FUNCTIONS, "exp2", native.FUNCTIONS["exp"])
    assert native.sweep(operators, "float", "exp2", 40_009).error > 1000


@pytest.mark.slow
def test_the_tables_are_up_to_date():
    assert (
        run(sys.executable, ROOT / "scripts/math_tables.py").stdout
        == (ROOT / "compiler/math/src/tables.txt").read_text()
    )
