"""A whole random kernel."""

from dataclasses import replace
from math import prod
from random import Random

from .case import WIDTHS, Argument, Case, Launch
from .scope import BITS, FEATURES, Array, Counter, Scope, Variable
from .statements import ATOMIC_FAMILIES, Statements, barrier, record
from .tree import Block, Expression, Statement

INPUT_LENGTH = 256
LEAVE = "{{ result[gid] = hash; return; }}"


def linear(function: str, sizes: tuple[int, ...]) -> str:
    """One number from an index along each axis."""
    return " + ".join(f"{function.format(axis)} * {prod(sizes[:axis])}" for axis in range(len(sizes)))


def function(head: str, declarations: list[str], code: Statements, body: Block, end: str) -> Statement:
    lines = [*declarations, *(f"uint {name} = 0;" for name in code.names)]
    text = "\n    ".join([head + " {", *lines]) + f"\n@\n    {end}\n}}"
    return Statement(text.replace("{", "{{").replace("}", "}}"), (), (body,))


def chosen_features(random: Random, without: frozenset[str]) -> frozenset[str]:
    """Each kernel has only some features, so that those meet each other often."""
    odds = {"loops": 0.9, "jumps": 0.8, "tasks": 0.2, "lanes": 0.25, "double": 0.25, "calls": 0.25, "division": 0.3}
    return frozenset(name for name in FEATURES if random.random() < odds.get(name, 0.45)) - without


class KernelMaker:
    def __init__(self, seed: int, without: frozenset[str]) -> None:
        self.seed = seed
        self.random = random = Random(seed)
        self.features = chosen_features(random, without)
        self.has = self.features.__contains__
        self.code = Statements(random, self.features)
        self.arguments: list[Argument] = []
        self.top: list[str] = []
        self.declarations: list[str] = []
        self.arrays: list[Array] = []

        dimensions = 1 if self.has("tasks") else random.choice([1, 1, 1, 2, 2, 3])
        sides = [[1, 3, 4, 8, 16, 20, 32, 64], [1, 2, 3, 4, 8], [1, 2, 3, 4]][dimensions - 1]
        counts = [[1, 2, 3, 4, 9], [1, 2, 3], [1, 1, 2]][dimensions - 1]
        self.local = (1,) if self.has("tasks") else tuple(random.choice(sides) for _ in range(dimensions))
        self.groups = (1,) if self.has("tasks") else tuple(random.choice(counts) for _ in range(dimensions))
        self.size = tuple(local * groups for local, groups in zip(self.local, self.groups, strict=True))
        self.offset = tuple(random.randrange(40) * (self.has("offsets") and not self.has("tasks")) for _ in self.size)
        self.has_groups = self.has("barriers") and not self.has("tasks")

    def buffer(self, name: str, type: str, length: int, qualifier: str = "global") -> None:
        restrict = "restrict " * (name not in ("own", "alias") and self.random.random() < 0.3)
        self.arguments.append(Argument(f"{qualifier} {type} *{restrict}{name}", length * BITS[type] // 8))

    def add_fixed_arrays(self) -> None:
        for name in ["input", "other"][: self.random.randint(1, 2)]:
            type = self.code.integer_type()
            is_constant = self.has("constant") and self.random.random() < 0.3
            self.buffer(name, type, INPUT_LENGTH, "constant" if is_constant else "global const")
            self.arrays.append(Array(name + "[{}]", type, INPUT_LENGTH, "fixed", "global"))
        if self.has("constant"):
            type, length = self.code.integer_type(), self.random.choice([4, 7, 16])
            entries = ", ".join(str(self.random.getrandbits(min(BITS[type] - 1, 31))) for _ in range(length))
            self.top.append(f"constant {type} table[{length}] = {{{entries}}};")
            self.arrays.append(Array("table[{}]", type, length, "fixed", "constant"))

    def add_owned_arrays(self) -> None:
        type, items = self.code.integer_type(), prod(self.size)
        length = self.random.choice([8, 64, 256] if self.has("tasks") else [1, 2, 4])
        place = self.random.choice([f"gid * {length} + {{}}", f"gid + {items} * ({{}})"])
        for name in ["own", "alias"][: 1 + self.has("aliases")]:
            self.buffer(name, type, items * length)
            self.arrays.append(Array(f"{name}[{place}]", type, length, "owned", "global"))
        if self.has("aliases") and self.random.random() < 0.7:
            self.arguments[-1] = replace(self.arguments[-1], same_as=len(self.arguments) - 2)
        if self.has("private"):
            type, length = self.code.integer_type(), self.random.choice([2, 4, 5, 8])
            self.declarations.append(f"{type} slots[{length}] = {{{', '.join(['gid', 'count', '7'][:length])}}};")
            self.arrays.append(Array("slots[{}]", type, length, "owned", "private"))

    def add_group_arrays(self) -> None:
        length = prod(self.local)
        if self.has("local"):
            for name in ["tile", "spare"][: self.random.randint(1, 2)]:
                type = self.code.integer_type()
                if self.random.random() < 0.5:
                    self.declarations.append(f"local {type} {name}[{length}];")
                else:
                    self.buffer(name, type, length, "local")
                self.declarations.append(f"{name}[lid] = input[gid % {INPUT_LENGTH}];")
                self.arrays.append(Array(name + "[{}]", type, length, "group", "local"))
            self.declarations.append(barrier("local"))
        if not self.has("local") or self.random.random() < 0.2:
            type = self.code.integer_type()
            self.buffer("common", type, prod(self.size))
            self.arrays.append(Array(f"common[group * {length} + {{}}]", type, length, "group", "global"))

    def counters(self) -> tuple[Counter, ...]:
        counters = []
        for name in ["counts", "marks"][: self.has("atomics") * self.random.randint(1, 2)]:
            array = Array(
                name + "[{}]", self.random.choice(["int", "uint"]), self.random.choice([1, 4, 40]), "fixed", "global"
            )
            self.buffer(name, array.type, array.length)
            counters.append(Counter(array, self.random.choice(ATOMIC_FAMILIES)))
        return tuple(counters)

    def indices(self) -> list[Variable]:
        """Declares the numbers of the work-item. Without groups of its own choice, a kernel may not know its group."""
        numbers = {"gid": linear("(get_global_id({0}) - get_global_offset({0}))", self.size)}
        if self.has("tasks"):
            numbers["gid"] = "0"
        elif self.has_groups:
            numbers["group"] = linear("get_group_id({})", self.groups)
            numbers["lid"] = linear("get_local_id({})", self.local)
        else:
            numbers["x"] = "get_global_id(0)"
        self.declarations += [f"const uint {name} = {value};" for name, value in numbers.items()]
        return [Variable(name, "uint", name == "group", assignable=False) for name in numbers]

    def helper(self) -> Statement:
        code = Statements(self.random, self.features, budget=3)
        variables = (Variable("count", "uint", True, False), Variable("a", "uint"), Variable("hash", "uint"))
        body = code.block(Scope(variables, jumps=frozenset(["return a;"]), passes=3, depth=1))
        return function("uint helper(uint a, uint hash)", ["const uint count = 2;"], code, body, "return hash + a;")

    def make(self, length: int) -> Case:
        random, code = self.random, self.code
        self.buffer("result", "uint", prod(self.size))
        self.arguments.append(Argument("uint count", value=random.getrandbits(32)))
        variables = [Variable("count", "uint", uniform=True, assignable=False), *self.indices()]
        self.add_fixed_arrays()
        self.add_owned_arrays()
        if self.has_groups:
            self.add_group_arrays()
        helpers = (self.helper(),) if self.has("calls") else ()

        self.declarations += [f"uint hash = input[gid % {INPUT_LENGTH}];", "uint u = count >> 8;"]
        state = [Variable(f"v{index}", code.any_type()) for index in range(random.randint(2, 4))]
        for index, variable in enumerate(state):
            start = random.choice(
                [f"hash >> {index}", f"gid + {index}", f"input[(gid + {index + 1}) % {INPUT_LENGTH}]"]
            )
            self.declarations.append(f"{variable.type} {variable.name} = ({variable.type.rstrip('2348')})({start});")
        state.append(Variable("u", "uint", uniform=True))
        scope = Scope(
            (*variables, *state, Variable("hash", "uint")),
            tuple(self.arrays),
            self.counters(),
            ("helper",) * len(helpers),
            together=self.has_groups,
            jumps=frozenset([LEAVE]),
            passes=max(8, min(200, 1500 // prod(self.size))),
        )

        code.budget = random.randint(4, 16) * length
        body: list[Statement] = []
        while code.budget > 0:
            # No barrier follows the last statements, so there each work-item may return by itself.
            body.append(code.statement(scope if code.budget > 3 or not body else replace(scope, together=False)))
        body += [record(Expression(variable.type, variable.name)) for variable in state]

        fixes_groups = random.random() < (0.5 if self.has("tasks") else 0.2)
        attribute = f"__attribute__((reqd_work_group_size{(*self.local, 1, 1)[:3]}))\n" * fixes_groups
        head = f"{attribute}kernel void test({', '.join(argument.declaration for argument in self.arguments)})"
        kernel = function("\n".join([*self.top, head]), self.declarations, code, tuple(body), "result[gid] = hash;")
        local = self.local if self.has_groups or fixes_groups or random.random() < 0.5 else None
        lanes = random.choice(WIDTHS) if self.has("lanes") else 1
        launch = Launch("test", self.size, local, self.offset)
        return Case(self.seed, (launch,), lanes, tuple(self.arguments), (*helpers, kernel))


def generate(seed: int, without: frozenset[str] = frozenset(), length: int = 1) -> Case:
    """With `length` times the usual statements."""
    return KernelMaker(seed, without).make(length)
