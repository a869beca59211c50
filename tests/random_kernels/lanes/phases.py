"""Groups of a required size that write a `local` array anew, wholly or in part, between barriers."""

from ..case import Argument, Launch
from ..tree import Statement
from .common import Maker, WideCase, line

GROUPS = 5


class Phases(Maker):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.columns, self.rows = self.random.choice([2, 4, 8, 16]), self.random.choice([1, 2, 3, 4])
        self.items, self.each = self.columns * self.rows, self.random.choice([1, 2, 4])

    def cell(self) -> str:
        """One that no other work-item has, for any `u`."""
        rank = self.random.choice(["rank", f"x * {self.rows} + y", f"{self.items - 1} - rank", "(rank ^ 1)"])
        return self.random.choice([f"tile[({rank}) * {self.each} + u]", f"tile[u * {self.items} + {rank}]"])

    def for_each(self, statement: str, count: int | None = None) -> str:
        return f"\n#pragma unroll\nfor (int u = 0; u < {count or self.each}; u++) {statement}\n"

    def phase(self) -> Statement:
        random, cell = self.random, self.cell()
        guard = random.choice(["", "", "", "", "if (x) ", "if (h & 1) ", "if (get_group_id(0) != 2) "])
        count = random.randint(1, self.each) if self.chance(0.15) else None
        update = self.for_each(self.mix(cell)) * self.chance(0.5) + self.for_each(f"{guard}{cell} = h + u;", count)
        other = self.cell() if self.chance(0.85) else f"tile[h % {self.items * self.each}]"
        reads = self.for_each(self.mix(other)) + "barrier(CLK_LOCAL_MEM_FENCE);"
        text = f"{update} barrier(CLK_LOCAL_MEM_FENCE); {reads * self.chance(0.6)}"
        return line(f"if (get_group_id(0) & 1) {{ {text} }}" if self.chance(0.15) else text)

    def case(self) -> WideCase:
        name, total = f"phases{self.seed}", self.items * GROUPS
        arguments = (Argument("global uint *restrict out", 4 * total), Argument("global uint *restrict in", 4 * total))
        kernel = line(
            f"__attribute__((reqd_work_group_size({self.columns}, {self.rows}, 1)))\n"
            f"kernel void {name}({', '.join(it.declaration for it in arguments)}) {{\n"
            f"local uint tile[{self.items * self.each}];\n"
            f"uint x = get_local_id(0), y = get_local_id(1), rank = y * {self.columns} + x;\n"
            f"uint own = get_group_id(0) * {self.items} + rank, h = in[own];"
            f"{self.for_each(f'{self.cell()} = h * (u + 2);')} barrier(CLK_LOCAL_MEM_FENCE);\n@\n"
            f"{self.for_each(self.mix(self.cell()))} out[own] = h;\n}}",
            tuple(self.phase() for _ in range(self.random.randint(1, 3))),
        )
        launch = Launch(name, (self.columns * GROUPS, self.rows), (self.columns, self.rows), (0, 0))
        # More lanes would keep more bits across a barrier than the limit.
        lanes = self.random.choice([None, None, 1, 1, 2, 4])
        return WideCase(self.seed, (launch,), lanes, arguments, (kernel,))


def generate_phases(seed: int, _without: frozenset[str]) -> WideCase:
    return Phases(seed).case()
