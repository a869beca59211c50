"""Whole programs of loop nests: for one work-item, for a range, or for several launches at once."""

from dataclasses import replace
from random import Random
from typing import Literal

import numpy as np

from ..case import WIDTHS, Argument, Launch
from ..scope import BITS
from ..tree import Block, Statement
from .arrays import NAMES
from .expressions import TABLE_LENGTH, TABLE_LIMIT
from .model import Nest
from .scope import Array, Scope, statement
from .statements import ATOMICS, BARRIER, COUNTS_LENGTH, Statements

Kind = Literal["task", "range", "launches"]

# Each kernel has only some features, so that those meet each other often.
ODDS = {
    "ivdep": 0.8,
    "unrolling": 0.5,
    "calls": 0.35,
    "pointers": 0.25,
    "structs": 0.15,
    "scratch": 0.25,
    "private": 0.45,
    "banks": 0.6,
    "wrapping": 0.6,
    "shifts": 0.25,
    "aliases": 0.3,
    "local": 0.6,
    "lanes": 0.25,
    "jumps": 0.3,
    "vectors": 0.1,
    "rows": 0.15,
    "tables": 0.05,
    "atomics": 0.08,
    "intel": 0.2,
    "choices": 0.15,
}
# Both devices take a sub-buffer that starts here.
SUB_BUFFER_ORIGIN = 256


class NestMaker:
    def __init__(self, seed: int, kind: Kind, without: frozenset[str]) -> None:
        self.seed, self.kind = seed, kind
        self.random = random = Random(f"{kind} {seed}")
        features = {name for name, odds in ODDS.items() if random.random() < odds}
        if kind == "launches":
            features = (features - {"local", "lanes", "private", "shifts", "structs"}) | {"atomics"}
        self.features = frozenset(features) - without
        self.has = self.features.__contains__
        self.code = Statements(random, self.features, seed, n=random.randint(24, 60), salt=random.getrandbits(32))
        self.code.atomic_function = random.choice(list(ATOMICS))
        self.group = 1 if kind == "task" else random.choice([2, 3, 4, 6])
        self.size = self.group * (1 if kind == "task" else random.choice([1, 2, 3]))
        # Each launch has work-items of its own numbers.
        self.launches = random.choice([2, 2, 3]) if kind == "launches" else 1
        self.items = self.size * self.launches
        self.arguments: list[Argument] = []
        # What the model calls the arguments, with a name for each member of a struct.
        self.parameters: list[str] = []
        self.top: list[Statement] = []

    def add(self, argument: Argument, *names: str) -> None:
        self.arguments.append(argument)
        self.parameters += names

    def add_common_arguments(self) -> None:
        random = self.random
        # Its indices come again after so many, which makes dependences that no compiler can foresee.
        period = random.sample(range(TABLE_LIMIT), random.choice([TABLE_LIMIT, random.randint(2, 12)]))
        table = np.resize(np.array(period, "<u4"), TABLE_LENGTH).tobytes()
        self.add(Argument("global uint *restrict result", 4 * self.items), "result")
        self.add(Argument("global const int *restrict at", len(table), contents=table), "at")
        self.add(Argument("int n", value=self.code.n), "n")
        self.add(Argument("uint salt", value=self.code.salt), "salt")
        if self.has("atomics"):
            self.add(Argument("global uint *counts", 4 * COUNTS_LENGTH), "counts")

    def buffers(self) -> list[Array]:
        random, arrays = self.random, list[Array]()
        length, type = random.choice([40, 64] if self.kind == "task" else [4, 8, 12]), self.code.element_type()
        start, step = random.choice([(f"gid * {length}", 1)] * 2 + [("gid", self.items)])
        start, size = start * (self.kind != "task"), self.items * length * BITS[type] // 8
        for name in NAMES[: random.randint(2, 3)]:
            may_alias = self.has("aliases") and name in NAMES[:2]
            restrict = "restrict " * (not may_alias and random.random() < 0.7)
            array = replace(self.code.new_array(name, "global", length, type), start=start, step=step)
            self.add(Argument(f"global {type} *{restrict}{name}", size, element=type), array.model)
            arrays.append(array)
        if self.has("aliases"):
            self.overlap(arrays)
        if self.has("structs") and self.kind == "task":
            self.top.append(statement(f"typedef struct {{ {type} a[{length}], b[{length}]; }} pair{self.seed};", ""))
            members = [self.code.new_array(f"s->{member}", "global", length, type) for member in "ab"]
            argument = Argument(f"global pair{self.seed} *restrict s", 2 * size, element=type, members=2)
            self.add(argument, *(it.model for it in members))
            arrays = arrays[:2] + members
        return arrays

    def overlap(self, arrays: list[Array]) -> None:
        """Makes the first two arrays one buffer, or overlapping sub-buffers of one."""
        at = len(self.arguments) - len(arrays)
        first, second = self.arguments[at : at + 2]
        arrays[1] = replace(arrays[1], storage=arrays[0].storage)
        self.arguments[at + 1] = replace(second, same_as=at)
        if self.random.random() < 0.5:
            skipped = SUB_BUFFER_ORIGIN * 8 // BITS[first.element] - self.random.randrange(6) * (self.kind == "task")
            arrays[0] = replace(arrays[0], start=f"{skipped} + {arrays[0].start}".removesuffix(" + "))
            self.arguments[at] = replace(first, size=first.size + SUB_BUFFER_ORIGIN, origin=0)
            self.arguments[at + 1] = replace(second, same_as=at, origin=SUB_BUFFER_ORIGIN)

    def with_tile(self, scope: Scope) -> tuple[Scope, tuple[Statement, ...]]:
        code, share = self.code, self.random.choice([1, 2, 3, 4])
        whole = code.new_array("tile", "local", self.group * share)
        whole, text = code.split(whole, whole.length)
        start, step = self.random.choice([(f"lid * {share}", 1), ("lid", self.group)])
        own = replace(whole, length=share, start=start, step=step)
        model = f"{whole.model} = tiles.setdefault('tile', machine.array({whole.length}, {BITS[whole.type]}))"
        fill = code.fill(own)
        # One statement, so that the shrinker cannot take the barrier alone.
        opening = replace(fill, template=f"{text};\n{fill.template}\n{BARRIER}", model=f"{model}\n{fill.model}\nyield")
        return replace(scope.with_array(replace(whole, writable=False)), tile=own), (opening,)

    def with_arrays(self, scope: Scope, kinds: list[str], space: str) -> Block:
        """The kernel's loops, inside the declarations of arrays of these kinds."""
        code = self.code
        if not kinds:
            loops = [code.outermost(scope)]
            while code.budget > 1 and len(loops) < 2:
                loops.append(code.outermost(scope))
            return tuple(loops)
        random, name = self.random, code.fresh("t")
        if kinds[0] == "struct":
            type, length = code.element_type(), random.choice([12, 30])
            arrays = [code.new_array(f"{name}.{member}", "private", length, type) for member in "ab"]
            text = f"struct {{ {type} a[{length}], b[{length}]; }} {name}"
        elif kinds[0] == "shift register":
            array = code.new_array(name, "private", random.choice([3, 5, 6, 8, 64, 64, 67, 80]))
            arrays, text = [replace(array, is_shift_register=True)], f"{array.type} {name}[{array.length}]"
        else:
            array = code.new_array(name, space, random.choice([6, 12, 12, 20, 30, 36]))
            if code.chance(0.25):
                array = replace(array, columns=random.choice([it for it in range(2, 7) if array.length % it == 0]))
            # A small array would become registers.
            is_padded = not array.columns and code.chance(0.2 if "banks" in self.features else 0.6)
            array, text = code.split(array, 520 * 8 // BITS[array.type] if is_padded else array.length)
            arrays = [array]
        for array in arrays:
            scope = scope.with_array(array)
        # A `local` array stands in the kernel's outermost scope, so these open none.
        declaration = statement(f"{text};", "\n".join(map(code.allocation, arrays)))
        digests = [code.digest(it) for it in arrays if not it.is_shift_register]
        return (declaration, *map(code.fill, arrays), *self.with_arrays(scope, kinds[1:], space), *digests)

    def attributes(self) -> str:
        if self.kind == "task":
            choices = ["", "", "task", "max_global_work_dim(0)", "reqd_work_group_size(1, 1, 1)"]
        else:
            fixed = f"reqd_work_group_size({self.group}, 1, 1)"
            choices = ["", fixed, fixed, "max_work_group_size(8)", "xcl_max_work_group_size(8, 1, 1)"]
            if self.has("lanes") and self.seed % 3 == 0:
                choices = ["num_compute_units(2)", *[f"{fixed}, num_simd_work_items(2)"] * (self.group % 2 == 0)]
        chosen = self.random.choice(choices)
        return f"__attribute__(({chosen}))\n" * bool(chosen)

    def kernel(self, name: str, arrays: list[Array]) -> Statement:
        random, code, is_task = self.random, self.code, self.kind == "task"
        values = ("salt", *["hash"] * (random.random() < 0.2))
        scope = Scope(tuple(arrays), values, iterations=random.choice([24, 48, 72]) if is_task else 100 // self.items)
        opening: tuple[Statement, ...] = ()
        if self.has("local") and not is_task:
            scope, opening = self.with_tile(scope)
        kinds = ["array"] * self.has("private") + ["shift register"] * (self.has("shifts") and self.items < 7)
        kinds += ["struct"] * (self.has("structs") and is_task and random.random() < 0.5)
        code.budget = random.randint(1, 2) if self.kind == "launches" else random.randint(3, 6)
        body = self.with_arrays(scope, kinds, "local" if is_task and self.has("local") else "private")
        if self.kind == "launches" and self.has("atomics"):
            body = (code.atomic(scope), *body)
        ids = "gid = 0" if is_task else "gid = get_global_id(0)" + ", lid = get_local_id(0)" * bool(opening)
        return statement(
            f"{self.attributes()}kernel void {name}({', '.join(it.declaration for it in self.arguments)}) {{\n"
            f"    const uint {ids};\n    uint hash = gid;\n@\n    result[gid] = hash;\n}}",
            f"def {name}(gid, lid, tiles, {', '.join(self.parameters)}):\n"
            "    hash = gid\n@\n    result[gid] = hash\n    yield",
            blocks=((*opening, *body),),
        )

    def make(self) -> Nest:
        self.add_common_arguments()
        arrays = self.buffers()
        # A third launch is of the first kernel again.
        names = [f"{name}{self.seed}" for name in ["test", "other", "test"][: self.launches]]
        kernels = [self.kernel(name, arrays) for name in names[:2]]
        launches = tuple(Launch(name, (self.size,), (self.group,), (at * self.size,)) for at, name in enumerate(names))
        lanes = self.random.choice(WIDTHS) if self.has("lanes") and self.seed % 3 else None
        return Nest(self.seed, launches, lanes, tuple(self.arguments), (*self.top, *self.code.helpers, *kernels))


def generate_nest(kind: Kind, seed: int, without: frozenset[str] = frozenset()) -> Nest:
    return NestMaker(seed, kind, without).make()
