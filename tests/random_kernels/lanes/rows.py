"""NDRange kernels whose neighbouring work-items access neighbouring elements, or nearly.

Each element that is written belongs to one work-item, or gets only atomics that commute.
"""

from math import prod

from ..case import Argument, Launch
from ..tree import Block, Statement
from .common import BYTES, LENGTH, MARGIN, Maker, WideCase, line

BARRIER = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
ATOMICS = ["add", "sub", "and", "or", "xor", "min", "max"]
BINS = 64


class Rows(Maker):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        random = self.random
        self.dimensions, self.grouped = random.choice([1, 1, 2, 2, 3]), self.chance(0.45)
        widths = [1, 3, 8, 12, 16, 20, 32, 64, 70] if self.dimensions == 1 else [1, 3, 4, 8, 16, 16, 20]
        self.group = (random.choice(widths), random.choice([1, 2, 3, 4, 5]), random.choice([1, 2]))[: self.dimensions]
        most = [4 if self.dimensions == 1 else 2, 2, 1]
        self.size = tuple(it * random.randint(1, groups) for it, groups in zip(self.group, most, strict=False))
        self.pitch = max(2, self.size[0] + random.choice([0, 0, 1, 5]))
        self.extent = (prod(self.size[1:]) - 1) * self.pitch + self.size[0]
        self.declarations: list[str] = []
        self.locals: list[Argument] = []
        self.counters: list[str] = []

    def counter(self) -> str:
        return self.random.choice(self.counters) if self.counters else "shift"

    def condition(self) -> str:
        edge = self.random.randrange(self.size[0] + 1)
        return self.random.choice([
            f"x < {edge}", f"x > {edge}", f"x != {edge}", f"(uint)(x - {edge}) < 5", f"x + shift >= {edge}", "x < y",
            "y & 1", "h & 4", "shift > 3", f"{self.counter()} & 1", "get_global_id(0) < pitch", "x % 3",
        ])  # fmt: skip

    def load(self) -> str:
        random, array = self.random, self.input()
        step = random.choice([1, 1, 1, 1, 2, 3, -1, -2, 5])
        middle = LENGTH // 2 + random.randrange(-9, 9)
        kind = random.choice(["int", "uint", "long"])
        near = random.choice([0, LENGTH - 1]) + random.randint(-self.size[0], self.size[0])
        rows = [-1, 0, 1] if self.dimensions > 1 else [0]
        around = [f"{array}[id + {middle} + {dy} * (int)pitch + {dx}]" for dy in rows for dx in (-2, -1, 0, 1)]
        edge = random.choice(["clamp(x + {}, 0, (int)pitch - 2)", "max(x + {}, 0)", "(x + {0} < 0 ? 7 : x + {0})"])
        clamped = [f"{array}[{edge.format(dx)} + (y + {dy + 1}) * pitch]" for dy in rows for dx in (-2, -1, 1, 3)]
        return random.choice([
            " ".join(f"if ({self.condition()}) " * self.chance(0.1) + self.mix(it) for it in random.sample(clamped, 4)),
            self.mix(f"{array}[{step} * x + {middle} + {self.counter()}]"),
            self.mix(f"{array}[get_global_id(0) + {self.counter()} * 17]"),
            f"{{ {kind} at = {step} * x + {near}; if (at >= 0 && at < {LENGTH}) {self.mix(f'{array}[at]')} }}",
            " ".join(f"if ({self.condition()}) " * self.chance(0.2) + self.mix(it) for it in random.sample(around, 4)),
            self.mix(f"{array}[clamp(x + {random.randint(-3, 3)}, 0, (int)pitch - 2) + y * pitch + 1]"),
            self.mix(f"{array}[x / 2 + {self.counter()}]"),
            self.mix(f"{self.input('int')}[{array}[id + {self.counter()}] % {LENGTH}]"),
            self.mix(f"{array}[h % {LENGTH}]"),
            self.mix(f"{array}[(x * pitch + {self.counter()}) % {LENGTH}]"),
            self.mix(f"{array}[y * pitch + {self.counter()}]"),
            f"{{ uint3 v = convert_uint3(vload3(x, {array} + shift)); {self.mix('(v.x ^ v.y * v.z)')} }}",
        ])  # fmt: skip

    def store(self) -> str:
        random, element = self.random, self.type()
        step, count = random.choice([(1, 1), (1, 1), (1, 1), (2, 1), (2, 2), (4, 3), (9, 1), (16, 16)])
        start = self.region(element, (self.extent - 1) * step + count)
        place = random.choice(["id", "id", "(uint)id", "(long)id", f"({self.extent - 1} - id)"])
        cell = f"[{place} * {step} + {start}]"
        if self.chance(0.15):
            return f"if (id == {random.randrange(self.extent)}) out_{element}[{start}] = h;"
        if self.chance(0.15):
            return f"if ({self.condition()}) out_{element}{cell} = 7; else out_{element}{cell} += h;"
        stores = " ".join(f"(out_{element} + {at}){cell} = h * {2 * at + 1};" for at in range(count))
        return stores + self.mix(f"{'again' if element == 'uint' else f'out_{element}'}{cell}") * self.chance(0.3)

    def atomic(self) -> str:
        start = self.region("uint", BINS)
        bin_ = self.random.choice(["0", "0", "y", f"h % {BINS}", f"x % {BINS}"])
        if self.chance(0.3):
            # Whatever their order, the work-items find the same numbers between them.
            found = f"atomic_{self.random.choice(['add', 'sub'])}(out_uint + {start}, 3)"
            return f"atomic_add(out_uint + {start + 1}, {found});"
        pointer = self.random.choice(["", "(global int *)"])
        return f"atomic_{self.random.choice(ATOMICS)}({pointer}out_uint + {start} + {bin_}, h);"

    def private(self) -> str:
        array = self.name("own")
        return f"{{ uint {array}[70]; {array}[h % 70] = x; {array}[shift] = h; {self.mix(f'{array}[h % 70]')} }}"

    def tile(self) -> str:
        """Each writes its own element of a `local` array, and then reads others'."""
        random, array, element = self.random, self.name("tile"), self.type()
        width, items = self.group[0], prod(self.group)
        row = width + random.choice([0, 0, 1])
        length = row * (items // width)
        if self.chance(0.3):
            self.locals.append(Argument(f"local {element} *{array}", length * BYTES[element]))
        else:
            self.declarations.append(f"local {element} {array}[{length}];")
        by = random.choice([self.counter(), "1", "5"])
        reads = [
            f"if (lx + {by} < {width}) {self.mix(f'{array}[ly * {row} + lx + {by}]')}",
            f"if (lx >= {by}) {self.mix(f'{array}[ly * {row} + lx - {by}]')}",
            self.mix(f"{array}[ly * {row} + {width - 1} - lx]"),
            self.mix(f"{array}[lx]"),
            self.mix(f"{array}[ly * {row} + {by} % {width}]"),
            self.mix(f"{array}[h % {items // width} * {row} + (h >> 8) % {width}]"),
        ]
        own = random.choice(["lx", "lx", f"{width - 1} - lx", f"(lx + {by}) % {width}"])
        return f"{array}[ly * {row} + {own}] = h; {BARRIER} {' '.join(random.sample(reads, 2))} {BARRIER}"

    def histogram(self) -> str:
        array, items = self.name("bins"), prod(self.group)
        self.declarations.append(f"local uint {array}[{items}];")
        own, op = f"{array}[ly * {self.group[0]} + lx]", self.random.choice(ATOMICS)
        bin_ = self.random.choice([f"(h >> k) % {items}", f"(h >> k) % {items}", "0"])
        update = f"atomic_{op}({array} + {bin_}, {self.random.choice('h1')});"
        return f"{own} = x; {BARRIER} for (int k = 0; k < shift; k++) {update} {BARRIER} {self.mix(own)} {BARRIER}"

    def loop(self, depth: int, together: bool) -> Statement:
        counter, random = self.name("k"), self.random
        limit = random.choice(["shift", "3", "(shift & 2)"])
        if self.chance(0.5):
            limit, together = random.choice([f"{counter}_end", "(x & 3)", "(y & 3)"]), False
        self.counters.append(counter)
        body = self.block(depth + 1, together)
        if self.chance(0.25):
            array = self.input()
            body += (line(self.mix(f"{self.input('int')}[{array}[{counter}_start + {counter}] % {LENGTH}]")),)
        if not together and self.chance(0.4):
            jump = random.choice(["break", "break", "continue"])
            body += (line(f"if ({self.condition()}) {{ h += {counter}; {jump}; }} h ^= h >> 7;"),)
        self.counters.pop()
        start = f"int {counter}_start = {self.input('uchar')}[id], {counter}_end = h & 3, {counter} = 0;"
        return line(f"{{ {start} for (; {counter} < {limit}; {counter}++) {{\n@\n}} h += {counter}; }}", body)

    def statement(self, depth: int, together: bool) -> Statement:
        """`together` holds where all of a group's work-items get."""
        roll = self.random.random()
        if depth < 2 and roll < 0.22:
            return self.loop(depth, together)
        if depth < 2 and roll < 0.34:
            arms = [self.block(depth + 1, False) for _ in range(2)]
            return line(f"if ({self.condition()}) {{\n@\n}} else {{\n@\n}}", *arms, unwraps=True)
        if together and self.grouped and self.chance(0.5):
            return line(self.random.choice([self.tile, self.tile, self.histogram])())
        makers = [self.load, self.store, self.atomic, self.private]
        return line(self.random.choices(makers, [12, 5, 1, 0.6])[0]())

    def block(self, depth: int, together: bool) -> Block:
        return tuple(self.statement(depth, together) for _ in range(self.random.randint(1, 2 if depth else 3)))

    def case(self) -> WideCase:
        random, name = self.random, f"rows{self.seed}"
        body = self.block(0, True)
        element = self.type() if "uint" in self.outputs else "uint"
        last = f"out_{element}[id + {self.region(element, self.extent)}] = h;"
        offset = tuple(random.choice([0, 0, 3, 64, MARGIN]) for _ in self.size)
        x, y, z = (f"get_global_id({it}) - {offset[it]}" if it < self.dimensions else "0" for it in range(3))
        lx, ly, lz = (f"get_local_id({it})" if it < self.dimensions else "0" for it in range(3))
        rows, local_rows = (self.size + (1,))[1], (self.group + (1,))[1]
        start = f"int x = {x}, y = {y} + ({z}) * {rows}, id = y * pitch + x; uint h = x * 2654435761u + y * 40503 + 1;"
        start += f" int lx = {lx}, ly = {ly} + {lz} * {local_rows};" * self.grouped
        arguments = self.buffers("")
        output = next(at for at, it in enumerate(arguments) if it.declaration.endswith("out_uint"))
        arguments += [Argument("global uint *again", same_as=output), *self.locals]
        arguments += [Argument("uint pitch", value=self.pitch), Argument("int shift", value=random.randrange(7))]
        required = f"__attribute__((reqd_work_group_size({', '.join(map(str, (*self.group, 1, 1)[:3]))})))"
        is_required = self.chance(0.4)
        head = f"kernel {required * is_required} void {name}({', '.join(it.declaration for it in arguments)})"
        kernel = line(f"{head} {{\n{' '.join(self.declarations)}\n{start}\n@\n{last}\n}}", body)
        group = self.group if self.grouped or is_required or self.chance(0.3) else None
        launch = Launch(name, self.size, group, offset)
        return WideCase(self.seed, (launch,), self.lanes(), tuple(arguments), (kernel,))


def generate_rows(seed: int, _without: frozenset[str]) -> WideCase:
    return Rows(seed).case()
