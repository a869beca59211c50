"""Random modules. Each is a row of fragments that share only the inputs, so a wrong output names its fragment."""

import random
from collections.abc import Callable
from pathlib import Path

from .expressions import Range, Scope, Vector, call_of
from .judge import Design
from .memories import memory
from .statements import COMPOUND, Process

FRAGMENTS = 10
OUTPUT_BITS = 256


class Fragment:
    """Each method gives the lines of one kind of fragment, which drive `output`."""

    def __init__(self, scope: Scope, name: str, output: str, files: dict[str, str]) -> None:
        self.scope, self.rng, self.name, self.output, self.files = scope, scope.rng, name, output, files
        # What must stand outside the module.
        self.before: list[str] = []

    def vectors(self, count: int) -> list[Vector]:
        return [self.scope.vector(f"{self.name}_{index}") for index in range(count)]

    def shown(self, vectors: list[Vector]) -> str:
        return f"assign {self.output} = {{{', '.join(it.name for it in vectors)}}};"

    def wires(self) -> list[str]:
        wires = self.vectors(3)
        lines = [f"wire {it} = {self.scope.seeing(*wires[:index]).expression()};" for index, it in enumerate(wires)]
        return [*lines, self.shown(wires)]

    def constants(self) -> list[str]:
        first, second, result = self.vectors(3)
        return [f"localparam {first} = {self.scope.constant()};",
                f"localparam {second} = {self.scope.constant()} - {first.name};",
                f"wire {result} = {self.scope.seeing(first, second).expression()};", self.shown([result])]

    def combinational(self) -> list[str]:
        variables, counter = self.vectors(2), f"{self.name}_i"
        process = Process(self.scope.seeing(*variables), variables, [], [counter])
        return [*(f"reg {it};" for it in variables), f"integer {counter};",
                "always_comb begin" if self.scope.system_verilog else "always @* begin", f"{counter} = 0;",
                *(f"{it.name} = {self.scope.expression(1)} + a;" for it in variables), process.block(), "end",
                self.shown(variables)]

    def registers(self) -> list[str]:
        scope, registers, counter = self.scope, self.vectors(3), f"{self.name}_i"
        blocking = self.rng.randint(0, 1)
        process = Process(scope.seeing(*registers), registers[:blocking], registers[blocking:], [counter])
        lines = [f"reg {it}{f' = {scope.constant()}' * scope.chance(0.4)};" for it in registers]
        reset = " ".join(f"{it.name} <= {scope.constant()};" for it in registers[blocking:])
        head = self.rng.choice(["always @(posedge clk)", f"always @(posedge clk) if (!rst_n) begin {reset} end else",
                                f"always @(posedge clk or negedge rst_n) if (!rst_n) begin {reset} end else"])
        return [*lines, f"integer {counter};", head, process.block(), self.shown(registers)]

    def flags(self) -> list[str]:
        """Registers that only ever take constants, so that their value at power-on is all that tells them from one."""
        scope, registers = self.scope, self.vectors(3)
        lines = [f"reg {it};" for it in registers]
        for it in registers:
            guard = self.rng.choice(["", f"if ({scope.bits(3)} == 5) ", f"if ({registers[0].name}) "])
            lines.append(f"always @(posedge clk) {guard}{it.name} <= {scope.constant()};")
        return [*lines, self.shown(registers)]

    def function(self) -> list[str]:
        scope, name = self.scope, self.name
        first, second, local, result = self.vectors(4)
        value = scope.vector(name)
        inside = scope.seeing(first, second, local)
        exits = (f"return {inside.expression(1)};",) if scope.system_verilog else ()
        body = Process(inside, [local], [], [f"{name}_i"], exits).block()
        caller = Scope(self.rng, scope.system_verilog, scope.vectors, [(name, 2)])
        return [f"function {'automatic ' * scope.chance(0.6)}{value}(input {first}, input {second});",
                f"reg {local}; integer {name}_i;", f"begin {local.name} = {first.name};", body,
                f"{name} = {local.name} + {second.name};", "end endfunction",
                f"wire {result} = {call_of(name, [caller.expression(2), scope.expression(1)])};", self.shown([result])]

    def task(self) -> list[str]:
        scope, name = self.scope, self.name
        given, result = self.vectors(2)
        first, second = (Vector(f"{name}_{it}", result.bits, result.signed) for it in ["first", "second"])
        return [f"task {name}(input {given}, output {result});",
                f"{result.name} = {scope.seeing(given).expression(2)};", "endtask", f"reg {first}; reg {second};",
                f"always @(posedge clk) begin {name}({scope.expression(1)}, {first.name});",
                f"if ({scope.condition()}) {name}({first.name}, {second.name}); end", self.shown([first, second])]

    def memory(self) -> list[str]:
        return memory(self.scope, self.name, self.output, self.files)

    def generate(self) -> list[str]:
        scope, name, count = self.scope, self.name, self.rng.randint(1, 4)
        return [f"wire [{8 * count + 7}:0] {name};", f"assign {name}[7:0] = {scope.expression(1)};",
                f"genvar {name}_g;", f"generate for ({name}_g = 0; {name}_g < {count}; {name}_g = {name}_g + 1)",
                f"begin : {name}_stage reg [7:0] held;",
                f"always @(posedge clk) held <= {name}[8 * {name}_g +: 8] + ({name}_g - 2) * {scope.expression(1)};",
                f"if ({name}_g % 2) assign {name}[8 * {name}_g + 8 +: 8] = held;",
                f"else assign {name}[8 * {name}_g + 15 -: 8] = held ^ {scope.expression(1)};", "end endgenerate",
                f"assign {self.output} = {name};"]

    def instance(self) -> list[str]:
        """Its ports and its parameter differ in width and sign from what they are connected to."""
        scope, name = self.scope, self.name
        given, result, wire = self.vectors(3)
        inside = Scope(self.rng, scope.system_verilog, [given, Vector("wide", Range(15, 0))])
        self.before += [f"module {name}_unit #(parameter P = 1) (input [15:0] wide, input {given}, output {result});",
                        f"assign {result.name} = {inside.expression(2)} + P;", "endmodule"]
        return [f"wire {wire};", f"{name}_unit #({scope.constant()}) {name} (a, {scope.sized()}, {wire.name});",
                self.shown([wire])]

    def structure(self) -> list[str]:
        scope, name, fields = self.scope, self.name, self.vectors(3)
        members = [Vector(f"{name}.{it.name}", it.bits, it.signed) for it in fields]
        pattern = ", ".join(f"{it.name}: {scope.expression(1)}" for it in reversed(fields))
        declared = " ".join(f"logic {it};" for it in fields)
        self.before.append(f"package {name}_types; typedef struct {'packed ' * scope.chance(0.7)}{{ {declared} }} t;"
                           " endpackage")
        return [f"{name}_types::t {name};",
                f"always_ff @(posedge clk) if ({scope.bits(2)} == 0) {name} <= '{{{pattern}}};",
                f"else {Process(scope.seeing(*members), [], members, []).block(1)}", self.shown(members)]

    def packed_array(self) -> list[str]:
        scope, name = self.scope, self.name
        rows, bits = scope.range(self.rng.randint(2, 5)), scope.range(self.rng.randint(2, 9))
        elements = [Vector(f"{name}[{scope.index(rows.low, rows.size)}]", bits) for _ in range(2)]
        size = rows.size * bits.size
        return [f"logic {rows}{bits} {name}, {name}_turned;", "always_ff @(posedge clk) begin",
                *(f"{scope.select(it)} <= {scope.seeing(*elements).expression(2)};" for it in elements),
                f"{scope.select(Vector(name, rows))} <= {scope.expression(1)};", "end",
                f"assign {name}_turned = {{<<{self.rng.randint(1, min(size, 8))}{{{name}}}}};",
                f"assign {self.output} = {{{name}_turned, {scope.select(Vector(name, rows))}}};"]

    def state_machine(self) -> list[str]:
        scope, name = self.scope, self.name
        codes = [0, *self.rng.sample(range(1, 16), 3)]
        states = [f"{name}_S{code}" for code in codes]
        listed = ", ".join(f"{state} = {code}" for state, code in zip(states, codes, strict=True))
        arms = [f"{state}: if ({scope.condition()}) {name} <= {self.rng.choice(states)};" for state in states]
        return [f"typedef enum logic [3:0] {{{listed}}} {name}_t;", f"{name}_t {name};",
                f"always_ff @(posedge clk) if (!rst_n) {name} <= {name}_t'({codes[1]}); else unique case ({name})",
                *arms, "endcase", f"assign {self.output} = {name};"]

    def side_effects(self) -> list[str]:
        scope, name = self.scope, self.name
        step = self.rng.choice([f"{name}_p++", f"--{name}_p", f"{name}_next()"])
        return [f"logic [7:0] {name} [4], {name}_last;", f"logic [1:0] {name}_p;",
                f"function automatic logic [1:0] {name}_next(); {name}_p += 3; return {name}_p; endfunction",
                f"always @(posedge clk) if ({scope.bits(1)})",
                f"{name}[{step}] {self.rng.choice(COMPOUND[:2])} {scope.bits(8)};",
                f"else if ({scope.bits(1)}) {name}[{step}] = {scope.bits(8)}; else {name}_last = {name}[{step}];",
                f"assign {self.output} = {{{name}_p, {name}_last, {name}[0], {name}[1], {name}[2], {name}[3]}};"]


Kind = Callable[[Fragment], list[str]]
VERILOG: list[Kind] = [Fragment.wires, Fragment.constants, Fragment.combinational, Fragment.registers, Fragment.flags,
                       Fragment.function, Fragment.task, Fragment.memory, Fragment.memory, Fragment.generate,
                       Fragment.instance]
SYSTEM_VERILOG: list[Kind] = [*VERILOG, Fragment.structure, Fragment.packed_array, Fragment.state_machine,
                              Fragment.side_effects]


def generate(seed: int) -> dict[str, str]:
    """The text of each file, the source first. Its top module is `random_SEED`."""
    rng, top, system_verilog = random.Random(seed), f"random_{seed}", seed % 2 == 1
    scope = Scope(rng, system_verilog, [Vector("a", Range(31, 0))])
    scope.vectors += [scope.vector(name) for name in "bcde"]
    ports = ["input clk, rst_n", *(f"input {it}" for it in scope.vectors)]
    ports += [f"output [{OUTPUT_BITS - 1}:0] y{index}" for index in range(FRAGMENTS)]
    before, body, files = list[str](), list[str](), dict[str, str]()
    for index in range(FRAGMENTS):
        fragment = Fragment(scope, f"r{seed}f{index}", f"y{index}", files)
        kind = rng.choice(SYSTEM_VERILOG if system_verilog else VERILOG)
        body += ["", f"// y{index}: {kind.__name__}", *kind(fragment)]
        before += fragment.before
    source = "\n".join([*before, f"module {top} ({', '.join(ports)});", *body, "endmodule\n"])
    return {f"{top}.{'sv' if system_verilog else 'v'}": source} | files


def write_design(seed: int, folder: Path) -> Design:
    files = generate(seed)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return Design([folder / next(iter(files))], f"random_{seed}")
