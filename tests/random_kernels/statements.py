"""Random statements. Every loop has a bound, and every barrier is reached by a whole group or by nobody."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .expressions import Expressions, bits_of, element
from .scope import VECTORS, Array, Counter, Scope, Variable, element_of, width_of
from .tree import Block, Expression, Statement

DEEPEST = 4
# The functions of each family commute with each other.
ATOMIC_FAMILIES = [("add", "sub", "inc", "dec"), ("add",), ("inc",), ("min",), ("max",), ("and",), ("or",), ("xor",)]


def barrier(space: str) -> str:
    return f"barrier(CLK_{space.upper()}_MEM_FENCE);"


def is_row(array: Array) -> bool:
    return array.sharing == "owned" and array.space == "global" and array.length >= 4


def record(value: Expression) -> Statement:
    return Statement("hash = (hash << 5) + hash + {0};", (bits_of(value),))


@dataclass
class Statements(Expressions):
    # How many more statements the function may have.
    budget: int = 0
    # Loop counters, which are declared at the top so that no `goto` passes a declaration.
    names: list[str] = field(default_factory=list)
    labels: int = 0

    def block(self, scope: Scope, most: int = 3) -> Block:
        inner = replace(scope, depth=scope.depth + 1)
        count = self.random.randint(1, most)
        return tuple(self.statement(inner) for index in range(count) if index == 0 or self.budget > 0)

    def statement(self, scope: Scope) -> Statement:
        self.budget -= 1
        has, nests = self.features.__contains__, self.budget > 0 and scope.depth < DEEPEST
        loops = nests and has("loops") and scope.passes > 1
        choices: list[tuple[Callable[[Scope], Statement], float]] = [
            (self.assignment, 4),
            (self.observation, 2),
            (self.store, 3 * any(array.sharing == "owned" for array in scope.arrays)),
            (self.row, 0.7 * any(is_row(array) for array in scope.arrays)),
            (self.atomic, 2 * bool(scope.counters)),
            (self.jump, 2 * (has("jumps") and bool(scope.jumps))),
            (self.branch, 3 * nests),
            (self.switch, nests and has("switch")),
            (self.loop, 4 * loops),
            (self.skip, 0.7 * (nests and has("goto"))),
            (self.tangle, 0.7 * (loops and has("goto"))),
            (self.exchange, 4 * (scope.together and any(array.sharing == "group" for array in scope.arrays))),
            (lambda _: Statement(barrier("local")), 0.5 * scope.together),
        ]
        makers, weights = zip(*choices, strict=True)
        maker: Callable[[Scope], Statement] = self.random.choices(makers, weights)[0]
        return maker(scope)

    def steered(self, scope: Scope) -> tuple[Scope, bool]:
        """The scope under a new decision, and whether the decision is the same in the whole group."""
        uniform = self.random.random() < (0.6 if scope.together else 0.2)
        return scope if uniform else scope.apart(), uniform

    def assignment(self, scope: Scope) -> Statement:
        targets = [it for it in scope.variables if it.assignable and (scope.together or not it.uniform)]
        target = self.random.choice(targets)
        name, type = target.name, target.type
        if type in VECTORS and self.random.random() < 0.3:
            name, type = f"{name}.s{self.random.randrange(width_of(type))}", element_of(type)
        value = self.value(scope, type, self.random.randint(1, 3), target.uniform)
        wraps = element_of(type) in ("uint", "ulong", "float", "double")
        return Statement(f"{name} {self.random.choice(['=', '+=', '-=']) if wraps else '^='} {{0}};", (value,))

    def observation(self, scope: Scope) -> Statement:
        return record(self.value(scope, self.any_type()))

    def store(self, scope: Scope) -> Statement:
        array = self.random.choice([array for array in scope.arrays if array.sharing == "owned"])
        operands = (self.index(scope, 1), self.value(scope, array.type))
        if "atomics" in self.features and array.type == "uint" and array.space != "private":
            # Nobody else reaches the element, so the value that comes back is known.
            call = self.random.choice(["add({}, {{1}})", "xchg({}, {{1}})", "cmpxchg({}, hash & 1, {{1}})", "", ""])
            if call:
                return Statement(f"hash += atomic_{call.format('&' + element(array))};", operands)
        return Statement(f"{element(array)} {self.random.choice(['=', '=', '^='])} {{1}};", operands)

    def row(self, scope: Scope) -> Statement:
        """Reads and writes neighbouring elements in any order, each under its own bit of one value."""
        array = self.random.choice([array for array in scope.arrays if is_row(array)])
        count = min(array.length, self.random.randint(4, 7))
        first = self.random.randint(0, array.length - count)
        forms = self.random.choice([["hash += (uint){};"], ["{} = bits;"], ["hash ^= (uint){};", "{} = bits;"]])
        steps = [form.format(array.element.format(first + at)) for form in forms for at in range(count)]
        self.random.shuffle(steps)
        guarded = " ".join(f"if (bits >> {self.random.randrange(8)} & 1) {step}" for step in steps)
        return Statement(f"{{{{ uint bits = {{0}}; {guarded} }}}}", (self.value(scope, "uint", 1),))

    def atomic(self, scope: Scope) -> Statement:
        counter = self.random.choice(scope.counters)
        function, index = self.random.choice(counter.functions), self.index(scope, 1)
        if function in ("inc", "dec"):
            return Statement(f"atomic_{function}(&{element(counter.array)});", (index,))
        value = self.value(scope, counter.array.type, 1)
        return Statement(f"atomic_{function}(&{element(counter.array)}, {{1}});", (index, value))

    def jump(self, scope: Scope) -> Statement:
        jump = self.random.choice(sorted(scope.jumps))
        return Statement(f"if ({{0}}) {jump}", (self.condition(scope, uniform=scope.together),))

    def branch(self, scope: Scope) -> Statement:
        inner, uniform = self.steered(scope)
        arms = self.random.randint(1, 2)
        template = "if ({0}) {{\n@\n}}" + " else {{\n@\n}}" * (arms - 1)
        blocks = tuple(self.block(inner) for _ in range(arms))
        return Statement(template, (self.condition(scope, uniform=uniform),), blocks, unwraps=True)

    def switch(self, scope: Scope) -> Statement:
        inner, uniform = self.steered(scope)
        cases = [f"case {number}:" for number in self.random.sample(range(5), self.random.randint(2, 3))]
        cases += ["default:"] * self.random.randint(0, 1)
        self.random.shuffle(cases)
        arms = "".join(f"{case};\n@\n" + "    break;\n" * (self.random.random() < 0.7) for case in cases)
        blocks = tuple(self.block(inner.with_jumps("break;"), 2) for _ in cases)
        return Statement(f"switch ({{0}} % 5) {{{{\n{arms}}}}}", (self.value(scope, "uint", 1, uniform),), blocks)

    def counted(self, scope: Scope, uniform: bool) -> tuple[Scope, str, int]:
        """The scope in a loop, its counter and the most passes that it makes."""
        name, most = f"i{len(self.names)}", self.random.randint(2, max(2, min(scope.passes, scope.passes // 3 + 3)))
        self.names.append(name)
        counter = Variable(name, "uint", uniform, assignable=False)
        return replace(scope, variables=(*scope.variables, counter), passes=scope.passes // most), name, most

    def loop(self, scope: Scope) -> Statement:
        inner, uniform = self.steered(scope)
        inner, i, most = self.counted(inner, uniform)
        unroll = self.random.choice([""] * 8 + ["#pragma unroll 2\n", "#pragma unroll 1\n"])
        bound, test = self.value(scope, "uint", 1, uniform), self.condition(inner, uniform=uniform)
        template, operands = self.random.choice(
            [
                (f"{unroll}for ({i} = 0; {i} < {most}; {i}++) {{{{\n@\n}}}}", ()),
                (f"{unroll}for ({i} = 0; {i} < (count & 0xff) % {most} + 1; {i}++) {{{{\n@\n}}}}", ()),
                (f"{unroll}for ({i} = {{0}} % {most + 1}; {i} > 0; {i}--) {{{{\n@\n}}}}", (bound,)),
                (f"for ({i} = 0; {i} < {{0}} % {most + 1}; {i}++) {{{{\n@\n}}}}", (bound,)),
                (f"{i} = 0;\nwhile ({i}++ < {most} && {{0}}) {{{{\n@\n}}}}", (test,)),
                (f"{i} = 0;\ndo {{{{\n@\n}}}} while (++{i} < {most} && {{0}});", (test,)),
            ]
        )
        return Statement(template, operands, (self.block(inner.with_jumps("break;", "continue;"), 4),))

    def label(self) -> str:
        self.labels += 1
        return f"label{self.labels}"

    def skip(self, scope: Scope) -> Statement:
        """A block that `goto` may leave from any depth."""
        label, inner = self.label(), self.steered(scope)[0]
        return Statement(f"{{{{\n@\n}}}}\n{label}:;", (), (self.block(inner.with_jumps(f"goto {label};"), 4),))

    def tangle(self, scope: Scope) -> Statement:
        """A loop with two ways in."""
        inner, uniform = self.steered(scope)
        inner, i, most = self.counted(inner, uniform)
        top, middle = self.label(), self.label()
        template = (
            f"{i} = 0;\nif ({{0}}) goto {middle};\n{top}:;\n@\n{middle}:;\n@\nif (++{i} < {most} && {{1}}) goto {top};"
        )
        tests = (self.condition(scope, uniform=uniform), self.condition(inner, uniform=uniform))
        return Statement(template, tests, (self.block(inner, 2), self.block(inner, 2)))

    def exchange(self, scope: Scope) -> Statement:
        """A group's array is only read, but for here: between two barriers, by owners or by atomics."""
        array = self.random.choice([array for array in scope.arrays if array.sharing == "group"])
        inner = replace(scope.apart(), arrays=tuple(other for other in scope.arrays if other != array))
        if "atomics" in self.features and array.type in ("int", "uint") and self.random.random() < 0.5:
            counter = Counter(array, self.random.choice(ATOMIC_FAMILIES))
            first = self.atomic(replace(inner, counters=(counter,)))
            inner = replace(inner, counters=(*inner.counters, counter))
        else:
            slot = self.random.choice(["lid", f"{array.length - 1} - lid", f"(lid + 1) % {array.length}"])
            own = Array(array.element.format(f"{slot} + {{}}"), array.type, 1, "owned", array.space)
            inner = replace(inner, arrays=(*inner.arrays, own))
            first = Statement(f"{array.element.format(slot)} = {{0}};", (self.value(inner, array.type),))
        body = (first, *self.block(inner, 2)) if self.random.random() < 0.4 else (first,)
        after = record(self.load(scope, array, 1))
        fence = barrier(array.space)
        return Statement(f"{fence}\n@\n{fence}\n@", (), (body, (after,)))
