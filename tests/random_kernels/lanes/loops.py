"""Single work-item kernels of loop nests over matrices, as users of HLS tools write them.

Every counter stays below `SIDE`, so every index stays below `CELLS`. Floats hold small multiples of 0.37, or whole
numbers where the sums may be reordered.
"""

from dataclasses import dataclass, replace

from ..case import Argument, Launch
from ..tree import Block, Statement
from .common import Maker, WideCase, line

SIDE = 24
CELLS = (SIDE + 2) * (SIDE + 2)
# The elements of the sub-buffer whose end is read past.
EDGE = 8
# The iterations of a kernel's innermost statement, at most.
STEPS = 700
PRAGMAS = ["loop_coalesce", "max_concurrency 1", "max_concurrency 3", "max_interleaving 2", "unroll 2"]


@dataclass(frozen=True)
class Place:
    """What a statement can reach."""

    counters: tuple[str, ...] = ()
    integers: tuple[str, ...] = ()
    floats: tuple[str, ...] = ()
    # Arrays on the chip, each of `2 * SIDE` elements that have been written.
    arrays: tuple[str, ...] = ()
    steps: int = 1
    is_unrolled: bool = False


class Loops(Maker):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        random = self.random
        self.is_relaxed = self.chance(0.15)
        self.n = random.choice([1, 2, 3, 5, 6, 7, 9, 12, 17, 20])
        self.counter_type = random.choice(["int", "int", "int", "uint", "long"])
        # How often a store goes where other iterations go too.
        self.tangle = random.choice([0, 0, 0.3, 0.8])
        self.written = random.choice([["a"], ["a", "b"], ["a", "b"]])

    def row_and_column(self, place: Place) -> str:
        counters = list(place.counters[-2:] if self.chance(0.7) else place.counters) or ["0"]
        if self.chance(0.2):
            self.random.shuffle(counters)
        if len(counters) == 1:
            return counters[0]
        return f"{counters[0]} * {self.random.choice(['n', 'n', 'n', SIDE])} + {counters[-1]}"

    def index(self, place: Place) -> str:
        random, counter = self.random, self.random.choice(place.counters or ("1",))
        return random.choice([
            *[self.row_and_column(place)] * 3,
            f"{self.row_and_column(place)} + {random.choice([1, 1, 2, 3, 'n'])}",
            counter,
            f"{counter} + {random.choice([1, 2, 5, 19])}",
            f"table[{counter}] % {random.choice([3, 7, 50])}",
            str(random.randrange(4)),
        ])  # fmt: skip

    def cell(self, place: Place) -> str:
        array, counter = self.random.choice(place.arrays), self.random.choice(place.counters[-2:] or ("2",))
        further = f"{counter} + {self.random.choice([1, 2, 3, 17])}"
        forms = [counter, counter, further, f"{SIDE} - {counter}", f"table[{counter}] & 7"]
        return f"{array}[{self.random.choice(forms)}]"

    def value(self, place: Place) -> str:
        random, counter = self.random, self.random.choice(place.counters or ("3",))
        if self.chance(self.tangle / 2):
            return f"{random.choice(self.written)}[{self.index(place)}]"
        if self.chance(0.06):
            edge = self.name("edge")
            return f"({{ uint {edge} = edge[{counter} + 1]; {counter} + 1 < {EDGE} ? {edge} : n; }})"
        options = [f"in[{self.index(place)}]"] * 4 + [f"(uint){counter}"] + [self.cell(place) for _ in place.arrays * 3]
        return random.choice(options + [random.choice(place.integers[-2:] or ("7u",))])

    def condition(self, place: Place) -> str:
        counter = self.random.choice(place.counters or ("n",))
        return self.random.choice([f"{self.value(place)} & 4", f"{counter} != 2", f"{counter} & 1", "n > 4"])

    def accumulate(self, place: Place) -> str:
        random, value = self.random, self.value(place)
        if place.floats and self.chance(0.6):
            total, scale = random.choice(place.floats[-2:]), "1.0f" if self.is_relaxed else "0.37f"
            return f"{total} {random.choice(['+=', '+=', '-='])} ({value} & 63) * {scale};"
        total = random.choice(place.integers[-1:] * 3 + place.integers)
        steps = [f"+= {value}", f"+= {value} * {self.value(place)}", f"^= {value}", f"= max({total}, (uint){value})"]
        steps += [f"= min((int){total}, (int){value})", f"= {total} * 3 + {value}", "+= 1"]
        return f"{total} {random.choice(steps)};"

    def store(self, place: Place, value: str) -> str:
        if place.arrays and self.chance(0.2 + self.tangle / 2):
            target = self.cell(place)
        else:
            index = self.index(place) if self.chance(self.tangle) else self.row_and_column(place)
            target = f"{self.random.choice(self.written)}[{index}]"
        return f"{target} {self.random.choice(['=', '=', '+=', f'= {target} * 5 +'])} {value};"

    def recurrence(self, place: Place) -> str:
        """A value that comes back through memory, a known number of iterations later."""
        in_array, far = place.arrays and self.chance(0.5), self.random.choice([1, 1, 1, 2, 3, 11])
        name = self.random.choice(place.arrays if in_array else self.written)
        index = place.counters[-1] if in_array or self.chance(0.3) else self.row_and_column(place)
        step = f"{name}[{index} + {far}] = {name}[{index}] * 3 + {self.value(place)};"
        if self.chance(0.3):
            return f"if ({self.random.choice([self.condition(place), f'{name}[{index}] & 2'])}) {step}"
        return step

    def in_branches(self, place: Place) -> str:
        """An `if` and its `else` that store to one place, or rows of different lengths."""
        target, first, second = self.random.choice(self.written), self.value(place), self.value(place)
        index, size = self.index(place), self.random.choice([2, 3, 4])
        if self.chance(0.5):
            return f"if ({self.condition(place)}) {target}[{index}] = {first} * n; else {target}[{index}] = {second};"
        row = f"vstore{size}((uint{size})({first}), 0, {target} + {self.random.choice([index, self.index(place)])});"
        return f"if ({self.condition(place)}) {row} else {target}[{index}] = {second};"

    def simple(self, place: Place) -> Statement:
        random = self.random
        if place.counters and self.chance(self.tangle / 3 + 0.04):
            return line(self.recurrence(place))
        if self.chance(0.1):
            stores = [self.store(place, self.value(place)) for _ in range(3)]
            branches = [f"if ({self.condition(place)}) {it}" for it in stores[:2]]
            return line(" else ".join([*branches, stores[2]]))
        if self.chance(0.06):
            return line(self.in_branches(place))
        if self.chance(0.65):
            text = self.accumulate(place)
        else:
            text = self.store(place, f"{self.value(place)} + {self.value(place)}")
        return line(f"if ({self.condition(place)}) {text}" if random.random() < 0.15 else text)

    def head(self, place: Place) -> tuple[str, Place]:
        random, counter, outer = self.random, self.name("i"), self.random.choice(place.counters or ("n",))
        n, constant = self.n, random.choice([2, 3, 3, 8, 16, 17])
        ranges = [(f"= 0; {counter} < n; {counter}++", n)] * 6 + [
            (f"= 1; {counter} < n; {counter}++", n),
            (f"= n; {counter} > 0; {counter}--", n),
            (f"= 0; {counter} < {outer}; {counter}++", n),
            (f"= {outer} + 1; {counter} < n; {counter}++", n),
            (f"= 0; {counter} < table[{outer}] % 6; {counter}++", 3),
            (f"= 0; {counter} < n && (in[{outer} + {counter}] & 7); {counter}++", min(n, 8)),
            *[(f"= 0; {counter} < {constant}; {counter}++", constant)] * 2,
        ]
        text, count = random.choice([it for it in ranges if it[1] * place.steps <= STEPS] or ranges[-4:-3])
        pragma = f"\n#pragma {random.choice(PRAGMAS)}\n" * self.chance(0.06)
        inside = replace(place, counters=(*place.counters, counter), steps=place.steps * count)
        inside = replace(inside, is_unrolled=place.is_unrolled or "unroll" in pragma)
        return f"{pragma}for ({self.counter_type} {counter} {text})", inside

    def nest(self, place: Place, depth: int) -> Statement:
        head, inside = self.head(place)
        return line(f"{head} {{\n@\n}}", self.body(inside, depth - 1))

    def body(self, place: Place, depth: int) -> Block:
        random = self.random
        if depth == 0 or place.steps > STEPS // 2:
            return tuple(self.simple(place) for _ in range(random.choice([1, 1, 2, 3])))
        if self.chance(0.22):
            return (random.choice([self.with_array, self.with_array, self.with_banks, self.in_stages])(place, depth),)
        if self.chance(0.18):
            return (random.choice([self.with_counters, self.with_counters, self.ahead, self.in_halves])(place, depth),)
        if self.chance(0.6):
            return (self.with_sums(place, depth),)
        around = [self.simple(place) for _ in range(random.choice([0, 0, 0, 1, 2]))]
        return (*around[1:], *(self.nest(place, depth) for _ in range(random.choice([1, 1, 1, 2]))), *around[:1])

    def with_sums(self, place: Place, depth: int) -> Statement:
        total, real = self.name("total"), self.name("real")
        inside = replace(place, integers=(total,), floats=(real,) * self.chance(0.6))
        result = f"({total} + as_uint({real} + 0.0f))"
        end = self.store(place, result) if self.chance(0.8) else f"{place.integers[-1]} += {result};"
        start = f"uint {total} = {self.value(place) if self.chance(0.3) else 0}; float {real} = 0;"
        return line(f"{{ {start}\n@\n{end} }}", (self.nest(inside, depth),))

    def filled(self, name: str, place: Place) -> str:
        start = self.random.choice(place.counters or ("0",))
        store = f"{name}[k] = in[k + {start}];"
        if self.chance(0.3):
            store = f"if (k < n) {store} else {name}[k] = 1;"
        return f"for (int k = 0; k < {2 * SIDE}; k++) {store}"

    def declared(self, name: str) -> str:
        """A small array would become registers."""
        return f"uint {name}[{self.random.choice([2 * SIDE, 2 * SIDE, 160])}];"

    def with_array(self, place: Place, depth: int) -> Statement:
        name = self.name("tile")
        inside = replace(place, arrays=(*place.arrays, name), steps=max(place.steps, 3))
        loops = tuple(self.nest(inside, depth) for _ in range(self.random.choice([1, 2])))
        text = f"{self.filled(name, place)}\n@\n{self.store(place, f'{name}[n]')}"
        if self.chance(0.3) and place.steps < 4:
            text = f"for (int again = 0; again < n % 4; again++) {{ {text} }}"
        return line(f"{{ {self.declared(name)} {text} }}", loops)

    def with_counters(self, place: Place, _depth: int) -> Statement:
        """A state machine, as a nest becomes when it is flattened by hand."""
        random, names = self.random, [self.name("count") for _ in range(self.random.randint(2, 4))]
        head, inside = self.head(place)

        def test() -> str:
            name, other = random.sample(names, 2)
            early = random.choice(["n", "n - 1", "-n", "250 + n", "0x7ffffff0u + n", self.value(inside)])
            left = random.choice([name, name, f"{name} + 1", f"{name} + {early}", f"(int)({name} + {early})"])
            right = random.choice(["n", "n - 1", "2", "0", "-3", other, f"{other} - 1", f"(int){self.value(inside)}"])
            return f"{left} {random.choice(['==', '==', '==', '<', '>', '<='])} {right}"

        def step() -> Statement:
            name, other = random.sample(names, 2)
            changes = [f"{name}++;"] * 3 + [f"{name} = 0;", f"{name} += n;", f"{name} = {other} + n;", f"{name} = n;"]
            text = f"if ({' && '.join(test() for _ in range(random.randint(1, 2)))}) {random.choice(changes)}"
            return line(text + f" else {random.choice(changes)}" * self.chance(0.6))

        declarations = "".join(f"{random.choice(['uchar', 'ushort', 'uint', 'ulong'])} {it} = 0; " for it in names)
        steps = tuple(step() for _ in range(random.randint(2, 5)))
        trace = self.store(inside, f"({' ^ '.join(names)})")
        return line(f"{{ {declarations}{head} {{\n@\n{trace} }} result += {' + '.join(names)}; }}", steps)

    def ahead(self, place: Place, depth: int) -> Statement:
        """Each iteration loads what the next will use. The last one's load is past the edge."""
        name, counter, size = self.name("ahead"), self.name("i"), self.random.choice([1, 2, 4])
        inside = replace(place, counters=(*place.counters, counter), steps=place.steps * EDGE // size)
        each = f"\n#pragma unroll {self.random.choice([1, size])}\nfor (int u = 0; u < {size}; u++)"
        use = self.store(inside, f"{name}[{self.random.choice(['0', f'(u + n) % {size}'])}]")
        # The copies of an unrolled body share the array, so one's last store has a load after it, and is a use.
        source = "in" if place.is_unrolled else "edge"
        return line(
            f"{{ uint {name}[{size}]; {each} {name}[u] = {source}[u];\n"
            f"for (int {counter} = 0; {counter} < {EDGE // size} + n / 99; {counter}++) {{\n@\n"
            f"for (int u = 0; u < n; u++) {use} {each} {name}[u] = {source}[({counter} + 1) * {size} + u]; }} }}",
            self.body(inside, 0) * (place.steps < STEPS // EDGE and depth > 1),
        )

    def in_halves(self, place: Place, _depth: int) -> Statement:
        """One half of an array is filled while the other is read, at last from past the edge."""
        name, half = self.name("halves"), self.random.choice([1, 2, 4])
        inside = replace(place, counters=(*place.counters, "h"))
        use = self.store(inside, f"{name}[~h & {2 * half - 1}]")
        # Only an outermost loop can tell where such a value has gone.
        source = "in" if place.steps > 1 or place.counters else "edge"
        head = f"for (int h = 0; h < {EDGE + half} + n / 99; h++)"
        fill = f"{name}[h & {2 * half - 1}] = {source}[h];"
        return line(f"{{ uint {name}[{2 * half}]; {head} {{ {fill} if (h >= {half}) {use} }} }}")

    def in_stages(self, place: Place, _depth: int) -> Statement:
        """Loops that hand arrays to each other."""
        first, second, count = self.name("stage"), self.name("stage"), self.random.choice(["n", SIDE])
        source = self.random.choice(["in", *self.written])
        back = self.random.choice(["k", "k", "k", "k / 2", f"{count} - 1 - k"])
        each, target = f"for (int k = 0; k < {count}; k++)", self.random.choice(self.written)
        return line(
            f"{{ {self.declared(first)} {self.declared(second)} uint sum = 0;\n"
            f"{each} {first}[k] = {source}[{self.row_and_column(place)} + k];\n"
            f"{each} {second}[k] = {self.random.choice(['', 'sum += '])}{first}[{back}] * 3;\n"
            f"{each} {target}[{self.row_and_column(place)} + k + {self.random.randrange(2)}] = {second}[k]; }}"
        )

    def with_banks(self, place: Place, _depth: int) -> Statement:
        """An array of rows, which unrolled loops write and read along either dimension."""
        random, name, width = self.random, self.name("rows"), self.random.choice([2, 4, 4, 8])
        columns, head_and_place = random.choice([width, 2 * width, 2 * width + 1]), self.head(place)
        splits = [f"numbanks({width})", "xcl_array_partition(complete, 2)", f"xcl_array_partition(cyclic, {width}, 1)"]
        splits.append(f"{splits[1]}, {splits[2]}")
        attribute = f" __attribute__(({random.choice(splits)}))" * self.chance(0.4)
        head, inside = head_and_place
        i, unrolled = inside.counters[-1], f"\n#pragma unroll\nfor (int u = 0; u < {width}; u++)"
        rotated, guard = f"[({i} + u) & {width - 1}]", "if (u != n) " * self.chance(0.2)
        cells = [f"[{i}][u]", f"[{i}]{rotated}", f"[{i} + u][{i} % {columns}]", f"[{i} + u]{rotated}"]
        steps = [
            f"{unrolled} {guard}{name}{random.choice(cells)} = in[{i} + u] + {self.value(inside)};",
            f"{unrolled} a[{i} * {width} + u] += {name}{random.choice(cells)};",
            f"{unrolled} {name}{random.choice(cells)} *= 3;",
        ]
        random.shuffle(steps)
        every = f"for (int k = 0; k < {(SIDE + 8) * columns}; k++)"
        cell = f"{name}[k / {columns}][k % {columns}]"
        whole = f"{head} {{\n@\n}}"
        declaration = f"uint {name}[{SIDE + 8}][{columns}]{attribute};"
        text = f"{{ {declaration} {every} {cell} = k;\n{whole}\nresult += {name}[n][1]; }}"
        if place.steps >= 8:
            return line("@", ())
        return line(text, tuple(map(line, steps[: random.randint(2, 3)])))

    def case(self) -> WideCase:
        random, name = self.random, f"loops{self.seed}"
        place = Place(integers=("result",), floats=("real",) * self.chance(0.3))
        body = self.body(place, random.choice([1, 2, 2, 3, 3, 4]))
        is_aliased = self.chance(0.15)
        restrict = "restrict " * (not is_aliased and self.chance(0.75))
        volatile = "volatile " * self.chance(0.1)
        arguments = (
            Argument("global uint *restrict out", 8),
            Argument(f"global uint *{restrict}a", 8 * CELLS),
            Argument(f"global uint *{restrict}b", 8 * CELLS, same_as=1 if is_aliased and self.chance(0.5) else None),
            Argument(f"global const {volatile}uint *{restrict}in", 8 * CELLS, same_as=1 if is_aliased else None),
            Argument("global const uint *restrict table", 4 * CELLS),
            Argument("global const uint *restrict edge", 4 * EDGE, same_as=4, origin=0),
            Argument("int n", value=self.n),
        )
        attribute = "__attribute__((xcl_dataflow)) " * self.chance(0.15)
        head = f"kernel {attribute}void {name}({', '.join(it.declaration for it in arguments)})"
        results = "out[0] = result; out[1] = as_uint(real + 0.0f);"
        kernel = line(f"{head} {{\nuint result = n; float real = 0;\n@\n{results}\n}}", body)
        launches = (Launch(name, (1,), (1,), (0,)),)
        return WideCase(self.seed, launches, self.lanes(), arguments, (kernel,), "-fp-relaxed" * self.is_relaxed)


def generate_loops(seed: int, _without: frozenset[str]) -> WideCase:
    return Loops(seed).case()
