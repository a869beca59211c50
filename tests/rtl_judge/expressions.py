"""Random Verilog expressions, each with a defined value: no select leaves its range and no divisor is zero."""

import random
from dataclasses import dataclass, field

WIDTHS = [1, 2, 3, 4, 5, 7, 8, 8, 9, 12, 16, 17, 31, 32, 33, 48, 64, 65, 80]
UNARY = ["-", "~", "!", "+", "&", "|", "^", "~&", "~|", "~^"]
ARITHMETIC = ["+", "-", "*", "&", "|", "^", "~^"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!=", "===", "!==", "&&", "||"]
FILLS = ["'0", "'1"]


def call_of(function: str, arguments: list[str]) -> str:
    """Each argument has a sign of its own, since Verilator lets the parameter's reach into a `?:`."""
    return f"{function}({', '.join(f'$signed({argument})' for argument in arguments)})"


@dataclass(frozen=True)
class Range:
    left: int
    right: int

    @property
    def low(self) -> int:
        return min(self.left, self.right)

    @property
    def size(self) -> int:
        return abs(self.left - self.right) + 1

    def __str__(self) -> str:
        return f"[{self.left}:{self.right}]"


@dataclass(frozen=True)
class Vector:
    name: str
    bits: Range
    signed: bool = False

    def __str__(self) -> str:
        """As it is declared, after `reg` or `wire`."""
        return f"{'signed ' * self.signed}{self.bits} {self.name}"


@dataclass
class Scope:
    """What an expression may read."""

    rng: random.Random
    system_verilog: bool
    vectors: list[Vector]
    # Names, with their numbers of arguments.
    functions: list[tuple[str, int]] = field(default_factory=list)

    def seeing(self, *vectors: Vector) -> "Scope":
        # Twice, so that a fragment mostly reads its own variables.
        return Scope(self.rng, self.system_verilog, [*self.vectors, *vectors, *vectors], self.functions)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def range(self, size: int) -> Range:
        low = self.rng.choice([0, 0, 0, 0, 1, 4, 13, -2])
        return Range(low, low + size - 1) if self.chance(0.3) else Range(low + size - 1, low)

    def vector(self, name: str) -> Vector:
        return Vector(name, self.range(self.rng.choice(WIDTHS)), self.chance(0.4))

    def constant(self) -> str:
        if self.chance(0.3):
            return str(self.rng.choice([0, 1, 2, 3, 7, 8, 31, 100, 255, 65536]))
        width = self.rng.choice(WIDTHS)
        value = self.rng.choice([0, 1, 2**width - 1, 2**(width - 1), *[self.rng.getrandbits(width)] * 3])
        return f"{width}'{self.rng.choice(['h', 'sh'])}{value:x}"

    def bits(self, count: int) -> str:
        """Unsigned, and of exactly this width."""
        vector = self.rng.choice([it for it in self.vectors if it.bits.size >= count])
        return f"{vector.name}[{vector.bits.low + self.rng.randint(0, vector.bits.size - count)} +: {count}]"

    def index(self, low: int, size: int) -> str:
        """From `low` to `low + size - 1`."""
        count = size.bit_length() - 1
        if count == 0 or self.chance(0.2):
            return str(low + self.rng.randrange(size))
        offset = self.bits(count) if self.chance(0.6) else f"({self.bits(count + 1)} % {size})"
        return offset if low == 0 else f"$signed({{1'b0, {offset}}}) + ({low})"

    def select(self, vector: Vector) -> str:
        """Some of a vector's bits, to read or to assign."""
        bits, count = vector.bits, self.rng.randint(1, vector.bits.size)
        places = bits.size - count + 1
        match self.rng.randrange(4):
            case 0:
                return f"{vector.name}[{self.index(bits.low, bits.size)}]"
            case 1:
                return f"{vector.name}[{self.index(bits.low, places)} +: {count}]"
            case 2:
                return f"{vector.name}[{self.index(bits.low + count - 1, places)} -: {count}]"
        low = bits.low + self.rng.randrange(places)
        ends = (low + count - 1, low) if bits.left >= bits.right else (low, low + count - 1)
        return f"{vector.name}{Range(*ends)}"

    def sized(self) -> str:
        """What may stand in a concatenation."""
        vector = self.rng.choice(self.vectors)
        if self.chance(0.2):
            width = self.rng.randint(1, 4)
            return f"{width}'d{self.rng.getrandbits(width)}"
        return vector.name if self.chance(0.6) else self.select(vector)

    def condition(self) -> str:
        if self.chance(0.5):
            return self.bits(1)
        return f"{self.expression(1)} {self.rng.choice(COMPARISONS)} {self.sized()}"

    def expression(self, depth: int = 3) -> str:
        rng = self.rng
        if depth == 0 or self.chance(0.1):
            return self.constant() if self.chance(0.2) else self.sized()

        def inner() -> str:
            return self.expression(depth - 1)

        def call() -> str:
            name, count = rng.choice(self.functions)
            return call_of(name, [inner() for _ in range(count)])

        forms = [
            lambda: f"({rng.choice(UNARY)}{inner()})",
            *[lambda: f"({inner()} {rng.choice(ARITHMETIC)} {inner()})"] * 4,
            lambda: f"({inner()} {rng.choice(COMPARISONS)} {inner()})",
            lambda: f"({{{self.sized()}, {self.sized()}}} {rng.choice(COMPARISONS)} {self.constant()})",
            lambda: f"({inner()} {rng.choice(['<<', '>>', '<<<', '>>>', '>>>'])} {self.amount()})",
            lambda: f"({inner()} {rng.choice('/%')} {self.divisor()})",
            lambda: f"({self.condition()} ? {inner()} : {inner()})",
            lambda: f"{{{self.sized()}, {self.sized()} {rng.choice(ARITHMETIC)} {self.sized()}}}",
            lambda: f"{{{rng.randint(1, 3)}{{{self.sized()}}}}}",
            lambda: f"{rng.choice(['$signed', '$unsigned'])}({inner()})",
            lambda: f"(2 ** {self.bits(3)})",
            *[call] * bool(self.functions),
        ]
        if self.system_verilog:
            forms += [
                lambda: f"{rng.choice([*WIDTHS, 'signed', 'unsigned', 'int', 'byte', 'shortint'])}'({inner()})",
                lambda: f"({self.bits(4)} inside {{{self.pattern(4)}, [4'd{rng.randint(0, 7)}:4'd9]}})",
                lambda: f"({self.bits(4)} {rng.choice(['==?', '!=?'])} {self.pattern(4)})",
                lambda: f"{rng.choice(['$countones', '$bits'])}({self.sized()})",
                lambda: f"({self.sized()} {rng.choice('+&^')} {rng.choice(FILLS)})",
            ]
        return rng.choice(forms)()

    def amount(self) -> str:
        return self.rng.choice([self.bits(3), self.bits(7), f"$signed({self.bits(4)})", str(self.rng.randint(0, 70))])

    def divisor(self) -> str:
        """Neither 0 nor -1."""
        varying = f"{{{self.bits(self.rng.randint(1, 9))}, 2'b10}}"
        return self.rng.choice([varying, f"$signed({varying})", "3", "8", "(-4)", "5'd10"])

    def pattern(self, width: int, wild: str = "?") -> str:
        return f"{width}'b" + "".join(self.rng.choices("0011" + wild, k=width))
