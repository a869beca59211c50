"""Random statements of a nest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..tree import Block, Expression, Statement
from .arrays import NAMES, Arrays
from .expressions import plain
from .scope import UINT, Array, Counter, Scope, Walk, expression, statement

BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
IGNORED_PRAGMAS = ["loop_coalesce", "max_concurrency 2", "speculated_iterations 1", "nofusion"]
# Each commutes with itself.
ATOMICS = {"add": "$0 + operand", "xor": "$0 ^ operand", "max": "max($0, operand)", "sub": "$0 - operand"}
COUNTS_LENGTH = 20


def record(value: Expression) -> Statement:
    return statement("hash = hash * 3 + $0;", f"hash = hash * 3 + $0 {UINT}", value)


def writable(scope: Scope) -> list[Array]:
    return [array for array in scope.arrays if array.writable]


def contiguous(scope: Scope) -> list[Array]:
    return [array for array in scope.arrays if array.is_contiguous]


def alike(scope: Scope, array: Array) -> list[Array]:
    """Those that a pointer to the array could point to as well."""
    return [it for it in contiguous(scope) if it.pointer_type() == array.pointer_type() and it.length >= array.length]


@dataclass
class Statements(Arrays):
    # How many more statements the kernel may have.
    budget: int = 0
    helpers: list[Statement] = field(default_factory=list)
    # The one atomic function that all launches apply to the argument `counts`.
    atomic_function: str = "add"

    def block(self, scope: Scope, most: int = 3) -> Block:
        count = self.random.randint(1, most)
        return tuple(self.statement(scope) for index in range(count) if index == 0 or self.budget > 0)

    def statement(self, scope: Scope) -> Statement:
        self.budget -= 1
        has, nests, writes = self.features.__contains__, self.budget > 0, bool(writable(scope))
        choices: list[tuple[Callable[[Scope], Statement], float]] = [
            (self.update, 6 * writes),
            (self.store, 2 * writes),
            (self.observation, 2),
            (self.vectors, has("vectors") and any(it.writable and it.length > 4 for it in contiguous(scope))),
            (self.row, 3 * (has("rows") and any(it.length > 6 for it in contiguous(scope)))),
            (self.lookups, 3 * has("tables")),
            (self.atomic, 4 * (has("atomics") and scope.may_call)),
            (self.jump, has("jumps") and scope.may_jump),
            (self.branch, nests),
            (self.named_value, nests),
            (self.loop, 4 * (nests and scope.iterations > 2)),
            (self.scratch, 3 * (has("scratch") and bool(scope.counters) and self.budget > -2)),
            (self.pointer, 2 * (nests and has("pointers") and bool(contiguous(scope)))),
            (self.call, 2 * (nests and has("calls") and scope.may_call and bool(contiguous(scope)))),
            (self.exchange, 5 * (scope.tile is not None)),
        ]
        makers, weights = zip(*choices, strict=True)
        maker: Callable[[Scope], Statement] = self.random.choices(makers, weights)[0]
        return maker(scope)

    def outermost(self, scope: Scope) -> Statement:
        """A loop, perhaps in a helper or behind a pointer."""
        if contiguous(scope) and scope.may_call and self.chance(0.6, "calls"):
            return self.call(scope)
        if contiguous(scope) and self.chance(0.4, "pointers"):
            return self.pointer(scope)
        return self.loop(scope)

    def inside(self, scope: Scope) -> Block:
        return self.block(scope, 2) if scope.counters else (self.outermost(scope),)

    def update(self, scope: Scope) -> Statement:
        """Writes what it read from the same array, or from one that may be the same."""
        array, ahead = self.random.choice(writable(scope)), self.chance(0.7)
        source = self.random.choice([it for it in scope.arrays if it.storage & array.storage])
        operands = (self.load(scope, source, ahead=not ahead and self.chance(0.5)), self.value(scope, 0))
        value = expression("uint", "($0 + $1 + 1)", f"($0 + $1 + 1 {UINT})", *operands)
        return statement("$0 = $1;", "$0 = $1", self.element(scope, array, ahead=ahead), value)

    def store(self, scope: Scope) -> Statement:
        operator = self.random.choice(["=", "=", "+=", "^="])
        element = self.element(scope, self.random.choice(writable(scope)))
        return statement(f"$0 {operator} $1;", f"$0 {operator} $1", element, self.value(scope))

    def observation(self, scope: Scope) -> Statement:
        return record(self.value(scope))

    def vectors(self, scope: Scope) -> Statement:
        array = self.random.choice([it for it in contiguous(scope) if it.writable and it.length > 4])
        width, (text, model) = self.random.randint(2, 4), array.pointer()
        starts = array.length - width + 1
        return statement(
            f"vstore{width}(~vload{width}(0, {text} + $0), 0, {text} + $1);",
            f"source, target = {model} + below($0, {starts}), {model} + below($1, {starts})\n"
            f"for k, lane in enumerate([source[k] for k in range({width})]): target[k] = ~lane",
            *(self.index(scope, starts, array.banks, 0) for _ in range(2)),
        )

    def row(self, scope: Scope) -> Statement:
        """Reads or writes neighbouring elements, each under its own bit of one value."""
        array = self.random.choice([it for it in contiguous(scope) if it.length > 6])
        width, (text, model) = self.random.randint(4, 6), array.pointer()
        starts = array.length - width + 1
        step = "row[k] = bits + k" if array.writable and self.chance(0.5) else "hash += row[k]"
        return statement(
            f"{{\n    {array.pointer_type()}row = {text} + $0;\n    uint bits = $1;\n    #pragma unroll\n"
            f"    for (int k = 0; k < {width}; k++) if (bits >> k & 1) {step};\n}}",
            f"row, bits = {model} + below($0, {starts}), $1\n"
            f"for k in range({width}):\n    if bits >> k & 1: {step} {UINT}\nhash = hash {UINT}",
            self.index(scope, starts, array.banks, 0),
            self.value(scope, 0),
        )

    def lookups(self, scope: Scope) -> Statement:
        """A new `constant` table too large to be copied whole for each load, of which each reads a small part."""
        random, name = self.random, self.fresh(f"table{self.seed}_")
        firsts = [1024 * part + random.choice([0, 1, 62, 510, 1020]) for part in range(8)]
        entries = {first + k: random.getrandbits(16) for first in firsts for k in range(4)}
        listed = ", ".join(f"[{at}] = {entry}" for at, entry in entries.items())
        self.helpers.append(statement(f"constant uint {name}[8192] = {{{listed}}};", f"{name} = {entries}"))
        parts = [f"{name}[{first} + ($0 >> {at} & 3)]" for at, first in enumerate(firsts)]
        text = f"({' + '.join(parts)})"
        return record(expression("uint", text, text, plain("uint", "hash")))

    def atomic(self, scope: Scope) -> Statement:
        name, index = self.atomic_function, self.index(scope, COUNTS_LENGTH, 1, 0)
        return statement(
            f"atomic_{name}(&counts[$0], $1);",
            f"place, operand = below($0, {COUNTS_LENGTH}), $1\n"
            f"counts[place] = {ATOMICS[name].replace('$0', 'counts[place]')}",
            index,
            self.value(scope, 0),
        )

    def jump(self, scope: Scope) -> Statement:
        jump, odds = self.random.choice([("continue", 4), ("break", 16)])
        return statement(f"if ($0) {jump};", f"if $0: {jump}", self.condition(scope, odds))

    def branch(self, scope: Scope) -> Statement:
        arms = self.random.choice([1, 1, 2])
        blocks = tuple(self.block(scope.apart(), 2) for _ in range(arms))
        text, model = "if ($0) {\n@\n}" + " else {\n@\n}" * (arms - 1), "if $0:\n@" + "\nelse:\n@" * (arms - 1)
        return statement(text, model, self.condition(scope), blocks=blocks, unwraps=True)

    def named_value(self, scope: Scope) -> Statement:
        name, value = self.fresh("x"), self.value(scope)
        body = self.block(replace(scope, values=(*scope.values, name)))
        return replace(self.declaring(f"uint {name} = $0", f"{name} = $0", body), operands=(value,))

    def scratch(self, scope: Scope) -> Statement:
        """An array of one iteration's own. Only its first elements are used, as all those must be written first."""
        array = self.new_array(self.free_name(scope), "private", self.random.choice([2, 2, 4]))
        array, text = self.split(array, self.random.choice([array.length, 12, 160, 160]))
        others = replace(scope, arrays=tuple(it for it in scope.arrays if it.name != array.name))
        turn, inner = self.fresh("x"), scope.with_array(array)
        chosen = f"{turn} = $0 % {array.length}"
        body = [statement(f"uint {chosen};", chosen, self.value(others, 0))]
        for k in range(array.length):
            element = array.element(plain("int", f"({turn} ^ {k})"))
            body.append(statement("$0 = $1;", "$0 = $1", element, self.value(others, -(k > 0))))
        body += self.block(inner, 1) if self.chance(0.3) else ()
        late = f"($0 % {array.length})"
        element = array.element(expression("int", late, late, self.slow(self.value(others, 0))))
        body.append(record(element))
        return self.declaring(text, self.allocation(array), tuple(body))

    def pointer(self, scope: Scope) -> Statement:
        self.budget -= 1
        array, name = self.random.choice(contiguous(scope)), self.fresh("p")
        other, skipped = self.random.choice(alike(scope, array)), self.random.randrange(min(array.length, 4))
        (text, model), (other_text, other_model) = array.pointer(), other.pointer()
        if other != array:
            bit = f"salt >> {self.random.randrange(8)} & 1"
            text, model = f"({bit} ? {text} : {other_text})", f"{model}.or_else({other_model}, {bit})"
        storage = array.storage | other.storage
        pointer = replace(array, name=name, model=name, start="", length=array.length - skipped, storage=storage)
        body = self.inside(scope.with_array(pointer))
        text, model = (f"{name} = {it} + {skipped}" for it in (text, model))
        return self.declaring(array.pointer_type() + text, model, body)

    def call(self, scope: Scope) -> Statement:
        """A new helper, whose parameters take the names of other arrays. It may be called twice."""
        random, name = self.random, self.fresh(f"helper{self.seed}_")
        passed = random.sample(contiguous(scope), min(len(contiguous(scope)), random.randint(2, 3)))
        calls = [passed]
        if scope.copies > 1 and self.chance(0.25):
            calls.append([random.choice(alike(scope, array)) for array in passed])
        are_apart = all(not a.storage & b.storage for it in calls for at, a in enumerate(it) for b in it[:at])
        restrict = "restrict " * (are_apart and self.chance(0.6))
        arrays = tuple(
            replace(array, name=own, model=own, start="")
            for array, own in zip(passed, random.sample(NAMES, len(passed)), strict=True)
        )
        shares = (scope.iterations // len(calls), scope.copies // len(calls))
        inner = Scope(arrays, ("salt",), scope.counters, scope.walk, *shares)
        body = self.inside(replace(inner, may_call=False))
        common = ["at", "n", "salt", "hash", *(it.name for it in scope.counters)]
        types = ["global const int *restrict ", "int ", "uint ", "uint ", *["int "] * len(scope.counters)]
        parameters = [f"{it.pointer_type()}{restrict}{it.name}" for it in arrays]
        parameters += [type + own for type, own in zip(types, common, strict=True)]
        self.helpers.append(
            statement(
                f"uint {name}({', '.join(parameters)}) {{\n@\n    return hash;\n}}",
                f"def {name}({', '.join([*(it.model for it in arrays), *common])}):\n@\n    return hash",
                blocks=(body,),
            )
        )
        text, model = (
            "\n".join(f"hash = {name}({', '.join([*(it.pointer()[side] for it in call), *common])});" for call in calls)
            for side in (0, 1)
        )
        return statement(text, model)

    def exchange(self, scope: Scope) -> Statement:
        """The tile is only read, but for here: between two barriers, each work-item has its own part."""
        assert scope.tile
        others = tuple(it for it in scope.arrays if not it.storage & scope.tile.storage)
        inner = replace(scope, arrays=(*others, scope.tile), tile=None, may_jump=False)
        store = statement("$0 = $1;", "$0 = $1", self.element(inner, scope.tile), self.value(inner))
        body = (store, *self.block(inner, 1)) if self.chance(0.4) else (store,)
        whole = next(it for it in scope.arrays if it.name == scope.tile.name)
        after = record(self.load(scope, whole))
        text, model = f"{BARRIER}\n@\n{BARRIER}\n@", "yield\nif True:\n@\nyield\nif True:\n@"
        return statement(text, model, blocks=(body, (after,)))

    def shift(self, scope: Scope, array: Array) -> Block:
        """Moves all or part of a shift register along, and feeds it."""
        random, name, model = self.random, array.name, array.model
        step, end = random.choice([1, 1, 1, 2]), array.length - self.chance(0.2)
        unroll = "#pragma unroll\n" * self.chance(0.6)
        if self.chance(0.5):
            head, sign = f"k = 0; k < {end - step}; k++", "+"
            moved, freed = range(end - step), range(end - step, end)
        else:
            head, sign = f"k = {end - 1}; k >= {step}; k--", "-"
            moved, freed = range(end - 1, step - 1, -1), range(step)
        move = statement(
            f"{unroll}for (int {head}) {name}[k] = {name}[k {sign} {step}];",
            f"for k in {moved}: {model}[k] = {model}[k {sign} {step}]",
        )
        feeds = []
        for tap in freed:
            value = self.value(scope, 0)
            if self.chance(0.6):
                earlier = self.load(scope, array)
                value = expression("uint", "($0 * salt + $1)", f"($0 * salt + $1 {UINT})", earlier, value)
            feeds.append(statement("$0 = $1;", "$0 = $1", array.element(plain("int", str(tap))), value))
        tapped = record(self.load(scope, array))
        return (move, *feeds, tapped) if self.chance(0.7) else (tapped, *feeds, move)

    def walk(self, outer: Walk, counter: Counter) -> Walk:
        random = self.random
        own = ((counter, random.choice([1, 1, 1, 1, 2, -1])),)
        rows = tuple((it, factor * counter.limit) for it, factor in outer.terms)
        terms = random.choice([own, own, rows + own, outer.terms + own, outer.terms or own])
        distance = random.choice([0, random.randint(1, 4), random.randint(2, max(2, counter.limit // 2))])
        return Walk(terms, distance, self.chance(0.3), random.choice([1, 1, 0.8, 0.5]))

    def unrolling(self, scope: Scope, limit: int, is_constant: bool) -> tuple[str, int]:
        """What stands before a loop, and the copies that it makes of the body."""
        if not self.chance(0.6, "unrolling"):
            return ("", 1) if self.chance(0.9) else ("__attribute__((xcl_pipeline_loop))\n", scope.copies)
        if is_constant and limit <= scope.copies:
            return self.random.choice(["#pragma unroll\n", "__attribute__((opencl_unroll_hint))\n"]), limit
        copies = min(scope.copies, self.random.choice([2, 2, 3, 4]))
        forms = [f"#pragma unroll {copies}\n"] * 3 + [f"__attribute__((opencl_unroll_hint({copies})))\n"]
        return self.random.choice(forms), copies

    def loop(self, scope: Scope) -> Statement:
        random, i = self.random, self.fresh("i")
        most = max(2, min(scope.iterations, 24))
        limit = random.randint(2, min(most, 4)) if self.chance(0.3) else random.randint(max(2, most // 2), most)
        has_barriers = scope.tile is not None and self.chance(0.5)
        bounds = [str(limit)] * (3 if limit <= 4 else 1) + [f"n - {self.n - limit}"] * 2
        bounds += [f"{it.name} + 1" for it in scope.counters if it.limit <= limit and not has_barriers]
        bound, before, operands = random.choice(bounds), ("", ""), []
        if not has_barriers and self.chance(0.12):
            bound, operands = f"{i}_end", [self.value(scope, 0)]
            before = (f"int {bound} = $0 % {limit + 1};\n", f"{bound} = $0 % {limit + 1}\n")
        unroll, copies = self.unrolling(scope, limit, bound.isdigit())
        type = random.choice(["int", "int", "int", "uint", "uchar", "long", "size_t"])
        head, counts = random.choice(
            [
                *[(f"{type} {i} = 0; {i} < {bound}; {i}++", f"range({bound})")] * 5,
                (f"{type} {i} = 1; {i} < {bound}; {i} += 2", f"range(1, {bound}, 2)"),
                (f"int {i} = {bound} - 1; {i} >= 0; {i}--", f"range({bound} - 1, -1, -1)"),
            ]
        )
        counter = Counter(i, limit)
        inner = replace(
            scope if has_barriers else scope.apart(),
            counters=(*scope.counters, counter),
            walk=self.walk(scope.walk, counter),
            iterations=scope.iterations // limit,
            copies=scope.copies // copies,
            may_jump=not has_barriers,
        )
        body = self.block(inner)
        for array in scope.arrays:
            if array.is_shift_register and self.chance(0.2 if scope.counters else 0.9):
                at = random.randint(0, len(body))
                body = (*body[:at], *self.shift(inner, array), *body[at:])
        lines = [unroll]
        if not has_barriers and self.chance(0.85, "ivdep"):
            named = random.sample(writable(scope), min(len(writable(scope)), random.randint(1, 3)))
            counts = f"machine.watch('{i}', {counts}, {{{', '.join(f'{it.name!r}: {it.model}' for it in named)}}})"
            lines.insert(unroll.startswith("#") and self.chance(0.5), f"IVDEP {i} {random.choice(['all', 'each'])}\n")
        if self.chance(0.1, "intel"):
            lines.insert(0, f"#pragma {random.choice(IGNORED_PRAGMAS)}\n")
        text, model = f"{before[0]}{''.join(lines)}for ({head}) {{\n@\n}}", f"{before[1]}for {i} in {counts}:\n@"
        # Its `break` must never come to leave a loop with barriers.
        return statement(text, model, *operands, blocks=(body,), unwraps=scope.may_jump or not scope.counters)
