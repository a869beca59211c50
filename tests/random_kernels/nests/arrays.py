"""Declares arrays on the chip, with the attributes that split them."""

from dataclasses import dataclass, replace

from ..scope import BITS
from ..tree import Block, Statement
from .expressions import Expressions, plain
from .scope import UINT, Array, Scope, statement

# So few that helpers and inner scopes often take a name that means something else outside.
NAMES = "abcd"
IGNORED = ["memory", "singlepump", "doublepump", "numreadports(2)", "max_replicates(2)", "private_copies(2)"]


@dataclass
class Arrays(Expressions):
    names: int = 0

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def element_type(self) -> str:
        return self.random.choice(["uchar", "ushort", "ulong", *["uint"] * 6])

    def new_array(self, name: str, space: str, length: int, type: str | None = None) -> Array:
        model = self.fresh("array")
        return Array(name, model, type or self.element_type(), space, length, frozenset([model]))

    def split(self, array: Array, declared: int) -> tuple[Array, str]:
        """The array with its count of banks, and its declaration with `declared` elements."""
        random, size = self.random, BITS[array.type] // 8
        shape = f"[{declared // array.columns}][{array.columns}]" if array.columns else f"[{declared}]"
        text = f"{'local ' * (array.space == 'local')}{array.type} {array.name}{shape}"
        if not self.chance(0.8, "banks"):
            return array, text
        banks, dimension = random.choice([2, 3, 3, 4, 5, 6, 7]), random.randint(0, 2) if array.columns else 1
        xilinx = random.choice(["xcl_array_partition", "xcl_array_partition", "xcl_array_reshape"])
        choices = [
            *[f"{xilinx}(cyclic, {banks}, {dimension})"] * 4,
            f"{xilinx}(block, {banks}, {dimension})",
            f"numbanks({banks})",
            f"numbanks({banks}), bankwidth({size * random.choice([1, 1, 2, 4])})",
            f"numbanks({banks}), {random.choice(IGNORED)}",
        ]
        if array.columns:
            choices += [f"{xilinx}(complete, 2)", f"bankwidth({size * random.choice([1, 2])})"]
        if declared <= 12:
            choices += [f"{xilinx}(complete, {dimension})", "register"]
        return replace(array, banks=banks), f"{text} __attribute__(({random.choice(choices)}))"

    def sweep(self, array: Array, text: str, model: str) -> Statement:
        """A loop over the whole array, in which `$0` is the element and `k` its number."""
        numbers = [f"k / {array.columns}", f"k % {array.columns}"] if array.columns else ["k"]
        indices = [replace(plain("int", it), model=it.replace("/", "//")) for it in numbers]
        element = array.element(*indices)
        unroll = "#pragma unroll\n" * (array.is_shift_register and self.chance(0.5))
        return statement(
            f"{unroll}for (int k = 0; k < {array.length}; k++) {text.replace('$0', str(element))}",
            f"for k in range({array.length}): {model.replace('$0', element.text(model=True))}",
        )

    def fill(self, array: Array) -> Statement:
        value = "salt" if array.is_shift_register else "salt * (k + 1u)"
        return self.sweep(array, f"$0 = {value};", f"$0 = {value.replace('1u', '1')} {UINT}")

    def digest(self, array: Array) -> Statement:
        return self.sweep(array, "hash = hash * 3 + (uint)$0;", f"hash = hash * 3 + $0 {UINT}")

    def declaring(self, text: str, model: str, body: Block) -> Statement:
        return statement(f"{{\n    {text};\n@\n}}", f"{model}\nif True:\n@", blocks=(body,), unwraps=True)

    def allocation(self, array: Array) -> str:
        return f"{array.model} = machine.array({array.length}, {BITS[array.type]})"

    def free_name(self, scope: Scope) -> str:
        """It may hide an argument."""
        return self.random.choice(NAMES) if len(scope.arrays) > 2 and self.chance(0.3) else self.fresh("t")
