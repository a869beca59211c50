"""A math function as the accelerator computes it, compiled for the host."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.helpers.paths import GATECL, RELEASE

CLANG = ["clang-22", "-std=c23", "-O2", "-march=native", "-ffp-contract=off", "-fno-math-errno", "-w"]
FLOATS, DOUBLES = 1 << 32, 10**9
ODD, EVEN = -1, 1


@dataclass(frozen=True)
class Function:
    # In ulp, by the specification.
    bound: float
    # In C, of the double `x`.
    reference: str
    parity: int = 0
    types: tuple[str, ...] = ("float", "double")
    # For doubles, where the bound leaves no room for the C library's own error.
    needs_long_double: bool = False

    def bound_for(self, real: str) -> float:
        """The reference is itself a rounded double, so a double must be that much nearer to it."""
        return self.bound - 0.5 if real == "double" and not self.needs_long_double else self.bound


def only_floats(bound: float, reference: str, parity: int = 0) -> Function:
    return Function(bound, reference, parity, ("float",))


FUNCTIONS = {
    "exp": Function(3, "exp(x)"), "exp2": Function(3, "exp2(x)"), "exp10": Function(3, "exp10(x)"),
    "expm1": Function(3, "expm1(x)"), "log1p": Function(2, "log1p(x)", needs_long_double=True),
    "log": Function(3, "log(x)"), "log2": Function(3, "log2(x)"), "log10": Function(3, "log10(x)"),
    "sin": Function(4, "sin(x)", ODD), "cos": Function(4, "cos(x)", EVEN), "tan": Function(5, "tan(x)", ODD),
    "sinpi": Function(4, "sin_pi(x)", ODD), "cospi": Function(4, "cos_pi(x)", EVEN),
    "tanpi": Function(6, "sin_pi(x) / cos_pi(x)", ODD),
    "asin": Function(4, "asin(x)", ODD), "acos": Function(4, "acos(x)"), "atan": Function(5, "atan(x)", ODD),
    "asinpi": Function(5, "asin(x) / M_PI", ODD, needs_long_double=True),
    "acospi": Function(5, "acos(x) / M_PI"), "atanpi": Function(5, "atan(x) / M_PI", ODD),
    "sinh": Function(4, "sinh(x)", ODD), "cosh": Function(4, "cosh(x)", EVEN), "tanh": Function(5, "tanh(x)", ODD),
    "asinh": Function(4, "asinh(x)", ODD), "acosh": Function(4, "acosh(x)"), "atanh": Function(5, "atanh(x)", ODD),
    "rsqrt": Function(2, "1 / sqrt(x)", needs_long_double=True),
    "cbrt": Function(2, "cbrt(x)", ODD, needs_long_double=True),
    "erf": Function(16, "erf(x)", ODD), "erfc": Function(16, "erfc(x)"), "tgamma": Function(16, "tgamma(x)"),
    "sqrt": only_floats(0.5, "sqrt(x)"), "fabs": only_floats(0, "fabs(x)"), "logb": only_floats(0, "logb(x)", EVEN),
    "ceil": only_floats(0, "ceil(x)"), "floor": only_floats(0, "floor(x)"), "trunc": only_floats(0, "trunc(x)"),
    "rint": only_floats(0, "rint(x)"), "round": only_floats(0, "round(x)", ODD),
    "degrees": only_floats(2, "x * (180 / M_PI)"), "radians": only_floats(2, "x * (M_PI / 180)"),
}  # fmt: skip


@dataclass(frozen=True)
class Worst:
    tried: int
    error: float
    input: str
    result: str


def run(*command: str | Path, folder: Path, **settings: str) -> str:
    done = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_operators(folder: Path) -> Path:
    """Gives a file of bitcode with each of the hardware's operators."""
    (folder / "operators.c").write_text(run(RELEASE / "examples/as_c", folder=folder))
    run(*CLANG, "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm", "operators.c", folder=folder)
    return folder / "operators.bc"


def kernel_source(real: str, expression: str) -> str:
    return f"""kernel void k(global {real} *restrict out, global const {real} *restrict in, int count) {{
        for (int i = 0; i < count; i++) {{ {real} x = in[i]; out[i] = {expression}; }} }}"""


def compile_kernel(operators: Path, folder: Path, real: str, expression: str) -> Path:
    """Gives an object whose function `kernel` is that of `kernel_source`."""
    folder.mkdir()
    (folder / "k.cl").write_text(kernel_source(real, expression))
    run(GATECL, "build", "k.cl", "--board", "sim", "-o", "k.gclbin", folder=folder, GATECL_DUMP=".")
    text = run("opt-22", "-S", "-strip-debug", "3-optimised.bc", folder=folder)
    text = re.sub(r"^target .*| addrspace\(\d\)|, !llvm.loop !\d+", "", text, flags=re.MULTILINE).replace(
        "@k(", "@kernel("
    )
    # The hardware rounds the product of a multiply-add that need not be fused.
    text = re.sub(
        r"(%[\w.]+) = (?:tail )?call (?:\w+ )*(\w+) @llvm.fmuladd.f\d+\(\w+ (\S+), \w+ (\S+), \w+ (\S+)\).*",
        r"\1_product = fmul \2 \3, \4\n  \1 = fadd \2 \1_product, \5",
        re.sub(r"(?<![\w.])%(\d+)\b", r"%v\1", text),
    )
    (folder / "k.ll").write_text(re.sub(r"^(\d+):", r"v\1:", text, flags=re.MULTILINE))
    run("llvm-link-22", "--only-needed", "--internalize", "k.ll", operators, "-o", "whole.bc", folder=folder)
    run(*CLANG, "-mllvm", "-inline-threshold=100000", "-fPIC", "-c", "whole.bc", folder=folder)
    return folder / "whole.o"


def sweep(operators: Path, real: str, name: str, one_in: int) -> Worst:
    function, folder = FUNCTIONS[name], operators.parent / f"{real}.{name}"
    kernel = compile_kernel(operators, folder, real, f"{name}(x)")
    is_long = real == "double" and function.needs_long_double
    reference = function.reference.replace("(x)", "l(x)").replace("M_PI", "M_PIl") if is_long else function.reference
    defined = [f"-DREAL={real}", f"-DREFERENCE={reference}", f"-DPARITY={function.parity}"]
    run(*CLANG, *defined, Path(__file__).with_name("sweep.c"), kernel, "-lm", "-o", "sweep", folder=folder)
    count = (FLOATS if real == "float" else DOUBLES) // 2 // one_in
    tried, error, worst_input, result = run("./sweep", str(count), str(one_in), folder=folder).split()
    return Worst(int(tried), float(error), worst_input, result)
