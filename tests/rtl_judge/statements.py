"""Random procedural statements."""

from dataclasses import dataclass, replace

from .expressions import Scope, Vector

COMPOUND = ["+=", "-=", "*=", "&=", "|=", "^=", "<<=", ">>=", ">>>="]


@dataclass
class Process:
    scope: Scope
    blocking: list[Vector]
    non_blocking: list[Vector]
    # Integers that a loop may count with.
    counters: list[str]
    # Statements that leave early, such as `break;`.
    exits: tuple[str, ...] = ()

    def assignment(self) -> str:
        scope, rng = self.scope, self.scope.rng
        target = rng.choice(self.blocking + self.non_blocking)
        peers, operator = (self.blocking, "=") if target in self.blocking else (self.non_blocking, "<=")
        others = [it for it in peers if it != target]
        if others and scope.chance(0.15):
            return f"{{{target.name}, {rng.choice(others).name}}} {operator} {scope.expression()};"
        if operator == "=" and scope.system_verilog and scope.chance(0.4):
            if scope.chance(0.3):
                return f"{target.name}{rng.choice(['++', '--'])};"
            operator = rng.choice(COMPOUND)
        value = scope.amount() if operator in ("<<=", ">>=", ">>>=") else scope.expression(2)
        return f"{scope.select(target) if scope.chance(0.35) else target.name} {operator} {value};"

    def case(self, depth: int) -> str:
        scope, rng = self.scope, self.scope.rng
        keyword, wild = rng.choice([("case", ""), ("casez", "?z"), ("casex", "?x")])
        head = f"{keyword} ({scope.bits(3)})"
        labels = [", ".join(scope.pattern(3, wild) for _ in range(rng.randint(1, 2))) for _ in range(rng.randint(1, 4))]
        if scope.chance(0.2):
            head, labels = "case (1'b1)", [scope.bits(1) for _ in labels]
        elif scope.chance(0.2):
            head, labels = f"case ($signed({scope.bits(3)}))", [rng.choice(["-1", "2", "-3'sd2", "5"]) for _ in labels]
        elif scope.system_verilog and scope.chance(0.3):
            head, labels = f"case ({scope.bits(3)}) inside", ["[3'd2:3'd4]", scope.pattern(3)]
        if scope.chance(0.5):
            labels.insert(rng.randint(0, len(labels)), "default")
        if scope.system_verilog and scope.chance(0.3):
            head = f"priority {head}"
        return "\n".join([head, *(f"{label}: {self.block(depth - 1)}" for label in labels), "endcase"])

    def loop(self, depth: int) -> str:
        scope, (counter, *rest) = self.scope, self.counters
        exits = (*self.exits, "break;", "continue;") if scope.system_verilog else self.exits
        inside = replace(self, counters=rest, exits=exits)
        head = scope.rng.choice(["for (# = 0; # < 3; # = # + 1)", "for (# = 2; # >= -1; # = # - 2)"])
        return f"{head.replace('#', counter)} {inside.block(depth - 1)}"

    def statement(self, depth: int) -> str:
        scope = self.scope
        if self.exits and scope.chance(0.2):
            return f"if ({scope.condition()}) {scope.rng.choice(self.exits)}"
        match scope.rng.randrange(7) if depth else None:
            case 0:
                return f"if ({scope.condition()}) {self.block(depth - 1)}"
            case 1:
                return f"if ({scope.condition()}) {self.block(depth - 1)} else {self.block(depth - 1)}"
            case 2:
                return self.case(depth)
            case 3 if self.counters:
                return self.loop(depth)
        return self.assignment()

    def block(self, depth: int = 2) -> str:
        return "\n".join(["begin", *(self.statement(depth) for _ in range(self.scope.rng.randint(1, 2))), "end"])
