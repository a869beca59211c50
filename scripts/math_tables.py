"""Prints compiler/math/src/tables.txt: the constants and piecewise polynomials of the hardware's math functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

from mpmath import mp

# One LUT holds a bit of each of 64 segments.
SEGMENTS = 64
# Horner's scheme truncates at each step, so coefficients have this many bits past the wanted accuracy.
GUARD_BITS = 3
# Reducing the largest double's angle needs this many bits of 2/pi.
LONG_CONSTANT, SHORT_CONSTANT = 1280, 96

Real = Any
Function = Callable[[Real], Real]


@dataclass(frozen=True)
class Table:
    name: str
    # Of a number from 0 to 1. Where it gives None, the table is never used.
    function: Function
    # The polynomials are right to this many bits after the point.
    accuracy: int


def over_x(function: Function, reach: int, end: float | None = None) -> Function:
    """f(x) / x, for x from 0 to `reach`. It is used up to `end`."""
    return lambda u: function(u * reach) / (u * reach) if u * reach <= (end or reach) else None


def with_sign(function: Function, least: float) -> Function:
    """f(x) / x, for x from 0 to 1 and then from 0 to -1. It is used down to `least`."""

    def of_either_sign(u: Real) -> Real:
        x = 2 * u if u < 0.5 else 1 - 2 * u
        return function(x) / x if x >= least else None

    return of_either_sign


def logarithm(base: Real) -> Function:
    """log(1 + f) / f, where 1 + f is a significand, or half of one that is 1.5 or more."""

    def of_fraction(u: Real) -> Real:
        f = u if u < 0.5 else (u - 1) / 2
        return mp.log1p(f) / f / mp.log(base)

    return of_fraction


def over_octaves(function: Function, places: int, octaves: int) -> Function:
    """Of a significand times 1, 2 or 4. Each octave has one of `places` equal parts of the table."""

    def of_octave(u: Real) -> Real:
        octave = int(u * places)
        return function((1 + u * places - octave) * 2**octave) if octave < octaves else None

    return of_octave


def tables(precision: int, exponent_bits: int) -> list[Table]:
    # A table that gives a significand needs less than one that is a factor of it.
    direct, factor = precision + 2, precision + 3
    tail = 16 if precision == 24 else 32
    past_half, past_one = 0.5 + 1 / SEGMENTS, 1 + 2 / SEGMENTS
    return [
        Table("exp2", lambda u: 2**u, direct),
        Table("erfc", lambda u: mp.log(mp.erfc(u * tail), 2), direct),
        Table("rsqrt", over_octaves(lambda x: 2 / mp.sqrt(x), 2, 2), direct),
        Table("cbrt", over_octaves(mp.cbrt, 4, 3), direct),
        Table("log", logarithm(mp.e), factor),
        Table("log2", logarithm(2), factor),
        Table("log10", logarithm(10), factor + 1),
        Table("pow", logarithm(2), factor + exponent_bits),
        Table("sin", over_x(lambda x: mp.sinpi(x / 2), 1), factor),
        Table("tanh", over_x(mp.tanh, tail), factor + 5),
        Table("erf", over_x(mp.erf, tail // 4), factor + 3),
        Table("expm1", with_sign(mp.expm1, -1), factor),
        Table("log1p", with_sign(mp.log1p, -0.5), factor),
        Table("sinh", over_x(mp.sinh, 1), factor),
        Table("asinh", over_x(mp.asinh, 1), factor),
        Table("asin", over_x(mp.asin, 1, past_half), factor),
        Table("atan", over_x(mp.atan, 2, past_one), factor),
        Table("sinpi", over_x(mp.sinpi, 1, past_half), factor),
    ]


NODES = 22


@cache
def cosine(order: int, node: int) -> Real:
    return mp.cospi(order * (node + mp.mpf(0.5)) / NODES)


def chebyshev_series(function: Function, segment: int) -> list[Real]:
    """In z, which runs from -1 to 1 over the segment."""
    values = [function((segment + (1 + cosine(1, node)) / 2) / SEGMENTS) for node in range(NODES)]
    if None in values:
        return []
    sums = [mp.fdot((value, cosine(order, node)) for node, value in enumerate(values)) for order in range(NODES)]
    return [total * (2 if order else 1) / NODES for order, total in enumerate(sums)]


def in_powers(series: list[Real]) -> list[Real]:
    powers, before, polynomial = [mp.zero] * len(series), [0, 1], [1]
    for weight in series:
        for power, factor in enumerate(polynomial):
            powers[power] += weight * factor
        following = [2 * high - low for high, low in zip([0, *polynomial], [*before, 0, 0], strict=False)]
        before, polynomial = polynomial, following
    return powers


def lines(table: Table, format_name: str) -> list[str]:
    """A heading, and a line for each power of z with its coefficient in each segment."""
    whole = [chebyshev_series(table.function, segment) for segment in range(SEGMENTS)]
    allowed, point = mp.ldexp(1, -table.accuracy), table.accuracy + GUARD_BITS
    terms = next(terms for terms in count(2) if all(sum(map(abs, it[terms:])) <= allowed for it in whole))
    assert terms < NODES - 2, f"{table.name} converges too slowly"
    segments = [in_powers(series[:terms]) for series in whole if series]
    # The 1 makes up for truncating the product that each coefficient but the last is added to.
    rows = [
        [int(mp.nint(mp.ldexp(it[power], point))) + (power < terms - 1) for it in segments] for power in range(terms)
    ]
    return [f"{table.name}.{format_name} {point}", *(" " + " ".join(f"{it:x}" for it in row) for row in rows)]


def main() -> None:
    print("# Written by scripts/math_tables.py. An entry has its name and its bits after the point, then hex numbers.")
    mp.prec = LONG_CONSTANT + 64
    constants = {
        "log2(e)": 1 / mp.ln2,
        "log2(10)": mp.log(10, 2),
        "ln(2)": mp.ln2,
        "log10(2)": mp.log10(2),
        "2/pi": 2 / mp.pi,
    }
    for name, value in constants.items():
        point = LONG_CONSTANT if name == "2/pi" else SHORT_CONSTANT
        print(f"{name} {point}\n {int(mp.ldexp(value, point)):x}")
    mp.prec = 120
    for format_name, precision, exponent_bits in [("f32", 24, 8), ("f64", 53, 11)]:
        for table in tables(precision, exponent_bits):
            print(*lines(table, format_name), sep="\n")


if __name__ == "__main__":
    main()
