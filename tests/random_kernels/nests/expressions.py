"""Random indices, which stay in their arrays, and random values, which are all `uint`."""

from dataclasses import dataclass
from random import Random

from ..scope import BITS
from ..tree import Expression
from .scope import UINT, Array, Counter, Scope, expression

# The argument `at` holds this many indices, each below TABLE_LIMIT.
TABLE_LENGTH, TABLE_LIMIT = 64, 32

VALUE_FORMS = [
    *[("($0 + $1)", f"($0 + $1 {UINT})")] * 4,
    *[("($0 ^ $1)", "($0 ^ $1)")] * 2,
    ("($0 - $1)", f"($0 - $1 {UINT})"),
    ("($0 * 3 + $1)", f"($0 * 3 + $1 {UINT})"),
    ("($0 * ($1 | 1))", f"($0 * ($1 | 1) {UINT})"),
    ("(($0 >> 3) + $1)", f"(($0 >> 3) + $1 {UINT})"),
]
REGISTERED_FORM = ("(__fpga_reg($0) + $1)", f"($0 + $1 {UINT})")
# These take many cycles, so that later iterations get ahead of what waits for them.
SLOW_FORMS = [
    ("(uint)sqrt((float)($0 & 0xffff))", "isqrt($0 & 0xffff)"),
    ("($0 / (salt >> 28 | 1))", "($0 // (salt >> 28 | 1))"),
    ("($0 * salt * salt >> 7)", f"(($0 * salt * salt {UINT}) >> 7)"),
]
# Each needs a large operator, which two branches can share.
LARGE_FORMS = [
    ("($0 * ($1 | 1))", f"($0 * ($1 | 1) {UINT})"),
    ("($0 / ($1 >> 20 | 1))", "($0 // ($1 >> 20 | 1))"),
    ("(uint)((float)($0 & 0xfff) * (float)($1 & 0xfff))", "(($0 & 0xfff) * ($1 & 0xfff))"),
]


def plain(type: str, text: str) -> Expression:
    return expression(type, text, text)


def reduced(index: Expression, length: int) -> Expression:
    return expression("int", f"((uint)$0 % {length})", f"($0 % {length})", index)


@dataclass
class Expressions:
    random: Random
    features: frozenset[str]
    # Each name at the program's scope holds it, so that nests can share a program.
    seed: int
    # The values of two arguments, which the compiler cannot know.
    n: int
    salt: int

    def chance(self, odds: float, feature: str | None = None) -> bool:
        return (feature is None or feature in self.features) and self.random.random() < odds

    def value(self, scope: Scope, depth: int = 1) -> Expression:
        random = self.random
        if depth > 0 and self.chance(0.3, "choices"):
            form, condition = random.choice(LARGE_FORMS), self.condition(scope)
            sides = [expression("uint", *form, self.value(scope, depth - 1), self.value(scope, 0)) for _ in range(2)]
            return expression("uint", "($0 ? $1 ^ 5 : $2 >> 1)", "($1 ^ 5 if $0 else $2 >> 1)", condition, *sides)
        if depth > 0 and self.chance(0.12):
            return self.slow(self.value(scope, depth - 1))
        if depth > 0 and self.chance(0.6):
            form = REGISTERED_FORM if self.chance(0.2, "intel") else random.choice(VALUE_FORMS)
            return expression("uint", *form, self.value(scope, depth - 1), self.value(scope, depth - 1))
        if depth >= 0 and self.chance(0.6):
            return self.load(scope, random.choice(scope.arrays), depth - 1)
        if scope.counters and self.chance(0.5):
            name = random.choice(scope.counters).name
            return expression("uint", f"(uint){name}", name)
        return plain("uint", random.choice([scope.values[-1], *scope.values]))

    def slow(self, value: Expression) -> Expression:
        return expression("uint", *self.random.choice(SLOW_FORMS), value)

    def condition(self, scope: Scope, odds: int = 2) -> Expression:
        """It holds about once in `odds` times, which is a power of two."""
        test = f"(($0 & {odds - 1}) == {self.random.randrange(odds)})"
        return expression("bool", test, test, self.value(scope, 0))

    def load(self, scope: Scope, array: Array, depth: int = 0, ahead: bool | None = None) -> Expression:
        model = f"($0 {UINT})" if array.type == "ulong" else "$0"
        return expression("uint", "(uint)$0", model, self.element(scope, array, depth, ahead))

    def element(self, scope: Scope, array: Array, depth: int = 0, ahead: bool | None = None) -> Expression:
        if array.is_shift_register:
            tap = self.random.choice([0, 1, array.length - 1, array.length - 2, self.random.randrange(array.length)])
            return array.element(plain("int", str(tap)))
        lengths = [array.length // array.columns, array.columns] if array.columns else [array.length]
        return array.element(*(self.index(scope, length, array.banks, depth, ahead) for length in lengths))

    def index(self, scope: Scope, length: int, banks: int, depth: int, ahead: bool | None = None) -> Expression:
        """Some go by steps of the count of banks, so that the compiler can tell their bank."""
        step = banks if banks < length and self.chance(0.4) else 1
        index = self.plain_index(scope, length // step, depth, ahead)
        first = self.random.randrange(step)
        if self.chance(0.4 if banks > 1 else 0.1, "wrapping"):
            return self.roundabout(index, step, first, length)
        text = f"($0 * {step} + {first})"
        return expression("int", text, text, index) if step > 1 else index

    def plain_index(self, scope: Scope, length: int, depth: int, ahead: bool | None) -> Expression:
        random, walk = self.random, scope.walk
        if length > 4 and self.chance(walk.share):
            offset = walk.distance * (self.chance(0.3) if ahead is None else ahead)
            return (self.indirect if walk.is_indirect else self.affine)(walk.terms, offset, length)
        if self.chance(0.4):
            value = self.value(scope, depth - 1)
            return reduced(self.slow(value) if self.chance(0.3) else value, random.choice([length, min(length, 2)]))
        counters = random.sample(scope.counters, min(len(scope.counters), random.choice([0, 1, 1, 1, 2])))
        terms = tuple((counter, random.choice([1, 1, 1, 2, 3, -1])) for counter in counters)
        if self.chance(0.3):
            return self.indirect(terms, random.randrange(4), random.choice([length, min(length, 2)]))
        return self.affine(terms, random.randrange(min(length, 4)), length)

    def affine(self, terms: tuple[tuple[Counter, int], ...], offset: int, length: int) -> Expression:
        # No partial sum is negative, as the counters' types differ.
        first = offset + sum((it.limit - 1) * -factor for it, factor in terms if factor < 0)
        most = first + sum((it.limit - 1) * factor for it, factor in terms if factor > 0)
        parts = [f" {'+-'[factor < 0]} {it.name}" + f" * {abs(factor)}" * (abs(factor) > 1) for it, factor in terms]
        index = plain("int", f"({first}{''.join(parts)})".replace("(0 + ", "("))
        return index if most < length else reduced(index, length)

    def indirect(self, terms: tuple[tuple[Counter, int], ...], offset: int, length: int) -> Expression:
        index = expression("int", "at[$0]", f"at[below($0, {TABLE_LENGTH})]", self.affine(terms, offset, TABLE_LENGTH))
        return index if length >= TABLE_LIMIT else reduced(index, length)

    def roundabout(self, index: Expression, step: int, first: int, length: int) -> Expression:
        """`index * step + first`, by way of numbers that wrap around or are negative."""
        random, form = self.random, self.random.randrange(4)
        if form == 0:
            type = random.choice(["int", "long", "short"])
            back = f"* {step} + {self.n * step + first}"
            return expression("int", f"(({type})((int)$0 - n) {back})", f"(($0 - n) {back})", index)
        if form == 1:
            wrapped = f"((ulong)$0 - salt) * {step} + {self.salt * step + first}ul"
            return expression("int", f"({wrapped})", f"($0 * {step} + {first})", index)
        type = random.choice(["uint", "uint", "int", "ushort", "short", *["uchar", "char"] * (length <= 128)])
        rest = (first - self.salt * step) % (1 << BITS[type])
        text, model = f"(((uint)$0 + salt) * {step}u + {rest}u)", f"(($0 + salt) * {step} + {rest})"
        model = f"({model} % {1 << BITS[type]})" if type[0] == "u" else f"signed({model}, {BITS[type]})"
        return expression("int", f"({type}){text}", model, index)
