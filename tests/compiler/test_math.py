"""The math functions against `long double`, within the specification's bounds in units in the last place.

MATH_SAMPLES in the environment asks for more inputs than the default.
"""

import ctypes
import os

import numpy as np
import pytest

from tests.helpers.kernels import TYPES, evaluate

LONG = np.longdouble
PI = 4 * np.arctan(LONG(1))
SAMPLES = int(os.environ.get("MATH_SAMPLES", "6000"))


def from_libm(name):
    """Its results are rounded to doubles, which is enough for a bound of 16."""
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.restype, function.argtypes = ctypes.c_longdouble, [ctypes.c_longdouble]
    return lambda x: np.array([function(value) for value in x.astype(float).tolist()], LONG)


def sinpi(x):
    whole = np.rint(x)
    value = np.sin(PI * (x - whole)) * (1 - 2 * np.abs(np.fmod(whole, 2)))
    return np.where(value == 0, np.copysign(0, x), value)


def cospi(x):
    return sinpi(0.5 - np.abs(np.fmod(x, 2))) + 0


def remainder(x, y):
    rest, step = np.fmod(np.abs(x), 2 * np.abs(y)), np.abs(y)
    rest = np.where(rest > step / 2, np.where(rest - step >= step / 2, rest - 2 * step, rest - step), rest)
    return np.where(np.signbit(x), -rest, rest)


def quotient(x, y):
    """The lowest seven bits of the quotient that goes with `remainder`."""
    low = np.rint((np.fmod(np.abs(x), 256 * np.abs(y)) - remainder(np.abs(x), y)) / np.abs(y)) % 128
    return np.nan_to_num(low * np.sign(x) * np.sign(y)) + 0


def powr(x, y):
    undefined = (x < 0) | np.isnan(y * np.log(np.abs(x)))
    return np.where(undefined, np.nan, np.abs(x) ** y)


def rootn(x, n):
    root = np.abs(x) ** (1 / n)
    return np.where(n % 2 == 1, np.copysign(root, x), np.where((x < 0) | (n == 0), np.nan, root))


def logb(x):
    return np.where(np.isfinite(x), np.where(x == 0, -np.inf, np.frexp(x)[1] - 1), np.abs(x))


def by_magnitude(x, y, chosen, tie):
    return np.where(chosen(np.abs(x), np.abs(y)), x, np.where(chosen(np.abs(y), np.abs(x)), y, tie(x, y)))


# Expression: bound, reference. A bound of 0.5 is correct rounding.
OF_X = {
    "acos(x)": (4, np.arccos), "acosh(x)": (4, np.arccosh), "acospi(x)": (5, lambda x: np.arccos(x) / PI),
    "asin(x)": (4, np.arcsin), "asinh(x)": (4, np.arcsinh), "asinpi(x)": (5, lambda x: np.arcsin(x) / PI),
    "atan(x)": (5, np.arctan), "atanh(x)": (5, np.arctanh), "atanpi(x)": (5, lambda x: np.arctan(x) / PI),
    "cos(x)": (4, np.cos), "cosh(x)": (4, np.cosh), "cospi(x)": (4, cospi),
    "sin(x)": (4, np.sin), "sinh(x)": (4, np.sinh), "sinpi(x)": (4, sinpi),
    "tan(x)": (5, np.tan), "tanh(x)": (5, np.tanh), "tanpi(x)": (6, lambda x: sinpi(x) / cospi(x)),
    "sincos(x, &other)": (4, np.sin), "(sincos(x, &other), other)": (4, np.cos),
    "exp(x)": (3, np.exp), "exp2(x)": (3, np.exp2), "exp10(x)": (3, lambda x: 10 ** x), "expm1(x)": (3, np.expm1),
    "log(x)": (3, np.log), "log2(x)": (3, np.log2), "log10(x)": (3, np.log10), "log1p(x)": (2, np.log1p),
    "sqrt(x)": (0.5, np.sqrt), "rsqrt(x)": (2, lambda x: 1 / np.sqrt(x)), "cbrt(x)": (2, np.cbrt),
    "erf(x)": (16, from_libm("erfl")), "erfc(x)": (16, from_libm("erfcl")), "tgamma(x)": (16, from_libm("tgammal")),
    "ceil(x)": (0, np.ceil), "floor(x)": (0, np.floor), "trunc(x)": (0, np.trunc), "rint(x)": (0, np.rint),
    "round(x)": (0, lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x)), "fabs(x)": (0, np.abs),
    "logb(x)": (0, logb), "(isnormal(x) || fabs(x) < 1 && x != 0 ? ilogb(x) : logb(x))": (0, logb),
    "frexp(x, &whole)": (0, lambda x: np.frexp(x)[0]),
    "(frexp(x, &whole), whole)": (0, lambda x: np.frexp(x)[1] * np.isfinite(x)),
    "modf(x, &other)": (0, lambda x: np.modf(x)[0]), "(modf(x, &other), other)": (0, np.trunc),
    "(fract(x, &other), other)": (0, np.floor),
    "degrees(x)": (2, lambda x: x * 180 / PI), "radians(x)": (2, lambda x: x * PI / 180),
}
OF_X_AND_Y = {
    "x / y": (0.5, np.divide), "atan2(x, y)": (6, np.arctan2), "atan2pi(x, y)": (6, lambda x, y: np.arctan2(x, y) / PI),
    "pow(x, y)": (16, np.power), "powr(x, y)": (16, powr), "hypot(x, y)": (4, np.hypot),
    "fmod(x, y)": (0, np.fmod), "remainder(x, y)": (0, remainder), "remquo(x, y, &whole)": (0, remainder),
    "(remquo(x, y, &whole), whole % 128)": (0, quotient), "copysign(x, y)": (0, np.copysign),
    "fdim(x, y)": (0.5, lambda x, y: np.where(x <= y, 0, x - y)),
    "fmax(x, y) + 0": (0, lambda x, y: np.fmax(x, y) + 0), "fmin(x, y) + 0": (0, lambda x, y: np.fmin(x, y) + 0),
    "maxmag(x, y) + 0": (0, lambda x, y: by_magnitude(x, y, np.greater, np.fmax) + 0),
    "minmag(x, y) + 0": (0, lambda x, y: by_magnitude(x, y, np.less, np.fmin) + 0),
    "fma(x, y, -x)": (0.51, lambda x, y: np.where(np.isinf(x) | (y == 1) | (x == 0), x * y - x, x * (y - 1))),
}
OF_X_AND_N = {
    "pown(x, n)": (16, np.power), "rootn(x, n)": (16, rootn),
    "ldexp(x, n)": (0.5, lambda x, n: np.ldexp(x, np.clip(n, -5000, 5000).astype(np.int32))),
}
FAMILIES = {"x": OF_X, "y": OF_X_AND_Y, "n": OF_X_AND_N}


def inputs(dtype, count):
    """Edge cases in every pair, any bits at all, everyday numbers, and those that are hard for some function."""
    random, limits = np.random.default_rng(1), np.finfo(dtype)
    edges = [0.0, 0.5, 1, 1.5, 2, 3, 4096, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal,
             1 + limits.eps, 1 - limits.epsneg, 2 / limits.eps - 1]
    edges = np.array(edges + [-edge for edge in edges], dtype)
    size, reach = count // 8, np.log(limits.max)

    def mixture():
        return np.concatenate([
            np.frombuffer(random.bytes(2 * size * limits.bits // 8), dtype), random.uniform(-1, 1, size),
            random.normal(0, 4, size), random.uniform(-1.2, 1.2, size) * reach / random.choice([1, 4], size),
            random.uniform(-1, 1, size) * limits.tiny * 2.0 ** random.integers(-20, 8, size),
            random.integers(-400, 400, size) * random.choice([np.pi / 2, 0.5, 100 * np.pi], size),
            1 + random.normal(0, 1, size) * 2.0 ** random.integers(-limits.nmant, 0, size)]).astype(dtype)

    x, y = mixture(), mixture()
    # Powers whose results span the whole range.
    y = np.choose(random.integers(0, 3, len(x)), [
        y, random.permutation(y), random.uniform(-1.1, 1.1, len(x)) * reach / np.log(np.abs(x))]).astype(dtype)
    x, y = np.concatenate([np.repeat(edges, len(edges)), x]), np.concatenate([np.tile(edges, len(edges)), y])
    x, y = (np.where(np.isnan(array), np.copysign(dtype(np.nan), array), array) for array in (x, y))
    return {"x": x, "y": y, "n": np.nan_to_num(y.astype(float)).clip(-2**31, 2**31 - 1).astype(np.int32)}


def errors(got, exact):
    """In units in the last place; infinite for a wrong NaN or a zero of the wrong sign."""
    limits, rounded = np.finfo(got.dtype), exact.astype(got.dtype)
    beyond = LONG(2) ** limits.maxexp
    unit = np.ldexp(LONG(1), np.frexp(np.clip(np.abs(exact), limits.tiny, limits.max))[1] - 1 - limits.nmant)
    error = np.abs(np.clip(got.astype(LONG), -beyond, beyond) - np.clip(exact, -beyond, beyond)) / unit
    error[(got == rounded) & (error > 0.5)] = 0.5
    error[(exact == 0) & (got == 0) & (np.signbit(got) != np.signbit(exact))] = np.inf
    return np.where(np.isnan(got) & np.isnan(exact), 0, np.nan_to_num(error, nan=np.inf))


def check(queue, name, family, expressions, count, options=""):
    with np.errstate(all="ignore"):
        given = {key: array for key, array in inputs(TYPES[name], count).items() if key in ("x", family)}
        faults = []
        for expression, got in zip(expressions, evaluate(queue, expressions, name, "", options, **given), strict=True):
            bound, reference = FAMILIES[family][expression]
            exact = np.asarray(reference(*(array.astype(LONG) for array in given.values())), LONG)
            error = errors(got, exact)
            if error.max() > bound:
                at = error.argmax()
                faults.append(f"{expression}: {(error > bound).sum()} over, the worst by {float(error[at]):.3g} at "
                              f"{[str(array[at]) for array in given.values()]}: {got[at]!s} for {exact[at]!s}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["float", "double"])
@pytest.mark.parametrize("options", ["", "-cl-opt-disable"], ids=["vector", "scalar"])
def test_every_function_is_within_its_bound(cpu_queue, name, family, options):
    check(cpu_queue, name, family, list(FAMILIES[family]), SAMPLES, options)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["float", "double"])
def test_hardware_is_within_the_same_bounds(accelerator_queue, name, family):
    expressions = list(FAMILIES[family])
    for at in range(0, len(expressions), 12):
        check(accelerator_queue, name, family, expressions[at : at + 12], SAMPLES // 5)


@pytest.mark.parametrize("name", ["float", "double"])
def test_nextafter_and_fract_are_exact(cpu_queue, name):
    with np.errstate(all="ignore"):
        x, y, _ = inputs(TYPES[name], SAMPLES).values()
        after, fraction = evaluate(cpu_queue, ["nextafter(x, y)", "fract(x, &other)"], name, x=x, y=y)
        np.testing.assert_array_equal(after, np.nextafter(x, y))
        below_one = np.minimum(x - np.floor(x), 1 - np.finfo(x.dtype).epsneg)
        np.testing.assert_array_equal(fraction, np.where(np.isinf(x), 0, below_one))


@pytest.mark.parametrize(("name", "width"), [("float", ""), ("float", "3"), ("double", "2")])
def test_a_sine_and_a_cosine_that_share_their_angle_keep_their_values(cpu_queue, name, width):
    with np.errstate(all="ignore"):
        x = inputs(TYPES[name], 1200)["x"][:1800]
    expressions = ["cos(x)", "sin(x)", "sin(x + 1)", "cos(x + 2)"]
    together = evaluate(cpu_queue, expressions, name, width, x=x)
    for expression, got in zip(expressions, together, strict=True):
        np.testing.assert_array_equal(got, evaluate(cpu_queue, [expression], name, width, x=x)[0], expression)


@pytest.mark.parametrize("name", ["float", "double"])
def test_lgamma_is_near_libm_s(cpu_queue, name):
    """The specification sets no bound. Near its zeros, the error is held to that at 1."""
    with np.errstate(all="ignore"):
        x = np.concatenate([inputs(TYPES[name], SAMPLES)["x"], -2 ** np.arange(-90, 0, dtype=TYPES[name])])
        got, sign = evaluate(cpu_queue, ["lgamma(x)", "(lgamma_r(x, &whole), whole)"], name, x=x)
        bound = 16 * np.finfo(x.dtype).eps
        np.testing.assert_allclose(got, from_libm("lgammal")(x).astype(x.dtype), bound, bound)
        has_sign = np.isfinite(got)
        assert (sign == np.where((x < 0) & (np.floor(x) % 2 == 1), -1, 1))[has_sign].all()
