"""Random arrays: their shapes, their contents at power-on, and their ports."""

import math

from .expressions import Range, Scope, Vector


def memory_file(scope: Scope, radix: str, width: int, addresses: list[int], jumps: bool) -> str:
    """Words for some of `addresses`, written in the many ways that the standard allows."""
    rng, text, at = scope.rng, "// made up\n", 0
    while at < len(addresses) and not (jumps and scope.chance(0.05)):
        if jumps and scope.chance(0.15):
            at = rng.randrange(at, len(addresses))
            text += f"@{addresses[at]:x} "
        digits = format(rng.getrandbits(width), rng.choice("xX") if radix == "h" else "b")
        text += digits[0] + rng.choice(["", "", "_"]) + digits[1:]
        text += rng.choice([" ", "\n", "\r\n", "\t", "// 1 /* 1\n", " /* 1\n1 */ "])
        at += 1
    return text


def contents(scope: Scope, word: Vector, shape: list[Range], files: dict[str, str]) -> list[str]:
    rng, name, lines = scope.rng, word.name, []
    if scope.chance(0.4):
        counters = [f"{name}_i{depth}" for depth in range(len(shape))]
        loops = [f"for ({it} = {side.low}; {it} < {side.low + side.size}; {it} = {it} + 1)"
                 for it, side in zip(counters, shape, strict=True)]
        element = name + "".join(f"[{it}]" for it in counters)
        lines += [f"begin : {name}_fill integer {', '.join(counters)};",
                  f"{' '.join(loops)} {element} = {' * 5 + '.join(counters)} ^ {scope.constant()}; end"]
    # Verilator loads arrays of one dimension only, and none with negative addresses.
    if len(shape) == 1 and shape[0].low >= 0 and scope.chance(0.6):
        radix, addresses, limits = rng.choice("hb"), list(range(shape[0].low, shape[0].low + shape[0].size)), ""
        form = rng.randrange(3)
        if form:
            addresses = addresses[rng.randrange(len(addresses)):]
            limits = f", {addresses[0]}"
        if form == 2:
            addresses = addresses[:rng.randint(1, len(addresses))]
            limits += f", {addresses[-1]}"
        files[f"{name}.mem"] = memory_file(scope, radix, word.bits.size, addresses, jumps=form < 2)
        lines.append(f'$readmem{radix}("{name}.mem", {name}{limits});')
    return ["initial begin", *lines, "end"]


def memory(scope: Scope, name: str, output: str, files: dict[str, str]) -> list[str]:
    rng = scope.rng
    word = Vector(name, scope.range(rng.choice([1, 4, 8, 9, 16, 33])), scope.chance(0.3))
    shape = [scope.range(rng.choice([2, 3, 4, 5, 8, 12])) for _ in range(rng.choice([1, 1, 1, 2]))]
    is_small = math.prod(side.size for side in shape) <= 16

    def element() -> str:
        return name + "".join(f"[{scope.index(side.low, side.size)}]" for side in shape)

    def write(operator: str) -> str:
        target = scope.select(Vector(element(), word.bits)) if scope.chance(0.3) else element()
        value = rng.choice([scope.expression(1), scope.constant(), f"{{1'b1, {scope.bits(3)}}}", f"{element()} + 1"])
        return f"if ({scope.condition()}) {target} {operator} {value};"

    operator = "=" if is_small and scope.chance(0.2) else "<="
    writes = [write(operator) for _ in range(rng.choice([0, 1, 1, 2, 3]))]
    return [f"reg {word} {''.join(map(str, shape))};", f"reg [39:0] {name}_read;", *contents(scope, word, shape, files),
            "always @(posedge clk) begin", *writes, f"if ({scope.bits(1)}) {name}_read <= {element()};", "end",
            f"assign {output} = {{{name}_read, {element() if operator == '<=' else name + '_read'}}};"]
