"""Random programs of several kernels, joined by channels in chains, forks and joins.

Every kernel goes through the same number of *ticks*. In each it reads from earlier kernels and then
writes to later ones, never more than a channel holds, so the program cannot deadlock.
"""

from dataclasses import dataclass
from random import Random

from .case import Argument, Case, Launch
from .expressions import bits_of
from .kernels import INPUT_LENGTH, chosen_features, function
from .scope import Array, Scope, Variable
from .statements import Statements
from .tree import Block, Expression, Statement

PARAMETERS = "global uint *result, uint count, global const uint *input"
STRUCT = "typedef struct { uchar tag; ulong body; short tail[3]; } Packet;"


@dataclass(frozen=True)
class Channel:
    name: str
    type: str
    writer: int
    reader: int
    is_pipe: bool
    # How many items go through in a tick, and in which ticks.
    burst: int
    when: str

    def declaration(self, depth: int) -> str:
        keyword, attribute = ("pipe", "xcl_reqd_pipe_depth") if self.is_pipe else ("channel", "depth")
        name = self.name.replace("[1]", "[2]")
        return f"{keyword} {self.type} {name} __attribute__(({attribute}({depth})));"

    def read(self, polls: bool) -> str:
        if self.is_pipe:
            fetch = f"while (read_pipe({self.name}, &item));" if polls else f"read_pipe_block({self.name}, &item);"
        elif polls:
            fetch = f"bool valid; do item = read_channel_nb_intel({self.name}, &valid); while (!valid);"
        else:
            fetch = f"item = read_channel_intel({self.name});"
        item = Expression(self.type, "item")
        bits = "item.tag + (uint)(item.body >> 9) + item.tail[2]" if self.type == "Packet" else bits_of(item)
        return self.each(f"{self.type} item; {fetch} hash = hash * 33 + {bits};")

    def write(self, polls: bool) -> str:
        value = "{hash, (ulong)hash << 20, {1, 2, tick}}" if self.type == "Packet" else f"({self.type})(hash >> 1)"
        if self.is_pipe:
            put = f"while (write_pipe({self.name}, &item));" if polls else f"write_pipe_block({self.name}, &item);"
        elif polls:
            put = f"while (!write_channel_nb_intel({self.name}, item));"
        else:
            put = f"write_channel_intel({self.name}, item);"
        return self.each(f"{self.type} item = {value}; {put} hash ^= hash >> 7;")

    def each(self, transfer: str) -> str:
        return f"if ({self.when}) {{ {transfer} }}"


class NetworkMaker:
    def __init__(self, seed: int, without: frozenset[str]) -> None:
        self.seed = seed
        self.random = random = Random(seed)
        self.features = chosen_features(random, without)
        self.groups, self.items, self.passes = random.randint(1, 3), random.choice([1, 4, 6]), random.randint(2, 9)
        self.ticks = self.groups * self.items * self.passes
        self.count = random.randint(2, 5)
        edges = [(random.choice([reader - 1, random.randrange(reader)]), reader) for reader in range(1, self.count)]
        edges += [(low, high) for low, high in (sorted(random.sample(range(self.count), 2)) for _ in range(2))]
        self.channels = [
            self.channel(index, *edge) for index, edge in enumerate(edges[: random.randint(self.count - 1, 6)])
        ]

    def channel(self, index: int, writer: int, reader: int) -> Channel:
        random = self.random
        name = f"c{index}" + random.choice(["", "", "[1]"])
        type = random.choice(["uint", "uint", "uchar", "ulong", "float", "uint4", "Packet"])
        when = random.choice(["1", "1", "tick % 3 != 1", "tick * 5 & 4"])
        return Channel(name, type, writer, reader, random.random() < 0.3, random.choice([1, 1, 2, 2]), when)

    def loops(self, kind: str) -> tuple[str, Launch]:
        """What runs the ticks in order, and the launch that goes with it."""
        groups, items, passes, ticks = self.groups, self.items, self.passes, self.ticks
        alone = Launch("", (1,), None, (0,))
        return {
            "flat": (f"for (uint tick = 0; tick < {ticks}; tick++) {{", alone),
            "autorun": ("for (uint tick = 0; ; tick++) {", alone),
            "nested": (
                f"for (uint row = 0; row < {ticks // passes}; row++)\n"
                f"for (uint tick = row * {passes}; tick < (row + 1) * {passes}; tick++) {{",
                alone,
            ),
            "range": (
                f"{{ uint tick = (get_group_id(0) * {passes} + get_local_id(1)) * {items} + get_local_id(0);",
                Launch("", (groups * items, passes), (items, passes), (0, 0)),
            ),
            "range with passes": (
                f"for (uint pass = 0; pass < {passes}; pass++) {{\n"
                f"uint tick = (get_group_id(0) * {passes} + pass) * {items} + get_local_id(0);",
                Launch("", (groups * items,), (items,), (0,)),
            ),
        }[kind]

    def kernel(self, index: int) -> tuple[Statement, Launch | None]:
        random = self.random
        reads = [it for it in self.channels if it.reader == index]
        writes = [it for it in self.channels if it.writer == index]
        kinds = ["flat", "flat", "nested", "range", "range with passes", *["autorun"] * 2 * bool(reads and writes)]
        kind = random.choice(kinds)
        opening, launch = self.loops(kind)
        code = Statements(random, self.features, budget=random.randint(1, 5))
        arrays = [Array("slots[{}]", "uint", 4, "owned", "private")]
        declarations = [f"uint hash = {index}, v = 1, slots[4] = {{1, 2, 3, 4}};"]
        if kind == "autorun":
            declarations.append("const uint count = 9;")
        else:
            arrays.append(Array("input[{}]", "uint", INPUT_LENGTH, "fixed", "global"))
        variables = (Variable("count", "uint", True, False), Variable("tick", "uint", assignable=False))
        scope = Scope((*variables, Variable("v", "uint"), Variable("hash", "uint")), tuple(arrays), passes=6, depth=1)

        lines = [opening, "hash += tick;"]
        blocks: list[Block] = []
        for channel in [*reads, *writes]:
            # The items of such a row may go through the channel as one.
            if channel.burst > 1 and random.random() < 0.6:
                one = channel.read(False) if channel in reads else channel.write(False)
                lines += [one] * channel.burst
                continue
            for _ in range(channel.burst):
                polls = random.random() < 0.15
                lines.append(channel.read(polls) if channel in reads else channel.write(polls))
                if random.random() < 0.4:
                    lines.append("@")
                    blocks.append(code.block(scope, 2))
                if random.random() < 0.1:
                    lines.append("mem_fence(CLK_GLOBAL_MEM_FENCE);")
        lines.append(f"result[{index * self.ticks} + tick] = hash + v;" * (kind != "autorun") + "}")
        ticks = Statement("\n".join(lines).replace("{", "{{").replace("}", "}}"), (), tuple(blocks))
        head = f"kernel void k{index}({PARAMETERS})"
        if kind == "autorun":
            head = f"__attribute__((autorun, max_global_work_dim(0))) kernel void k{index}()"
        # Its one statement is not the shrinker's to delete.
        whole = function(head, declarations, code, (), "")
        kernel = Statement(whole.template.replace("\n@\n", f"\n{ticks.template}\n"), (), ticks.blocks)
        return kernel, None if kind == "autorun" else Launch(f"k{index}", launch.size, launch.group, launch.offset)

    def make(self) -> Case:
        random = self.random
        top = [STRUCT, *(channel.declaration(random.choice([0, 2, 2, 3, 100])) for channel in self.channels)]
        kernels, launches = zip(*map(self.kernel, range(self.count)), strict=True)
        order = [launch for launch in launches if launch]
        random.shuffle(order)
        arguments = (
            Argument("global uint *result", 4 * self.count * self.ticks),
            Argument("uint count", value=random.getrandbits(32)),
            Argument("global const uint *input", 4 * INPUT_LENGTH),
        )
        declarations = Statement("\n".join(top).replace("{", "{{").replace("}", "}}"))
        return Case(self.seed, tuple(order), 1, arguments, (declarations, *kernels))


def generate_network(seed: int, without: frozenset[str] = frozenset()) -> Case:
    return NetworkMaker(seed, without).make()
