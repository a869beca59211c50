"""Random expressions, each with one exact value on every device."""

from dataclasses import dataclass
from random import Random

from .scope import BITS, FLOATS, VECTORS, Array, Scope, element_of, width_of
from .tree import Expression

# A form is its feature, its template and its operands' types. T is the result's type, W the unsigned
# type that its arithmetic wraps in, I any integer, F any float, V any vector and B a truth value.
Form = tuple[str, str, str]

INTEGER_FORMS: list[Form] = [
    *[("", f"($T)(($W){{0}} {operator} ($W){{1}})", "TT") for operator in "+++--*"],
    *[("", f"($T)({{0}} {operator} {{1}})", "TT") for operator in "&|^^"],
    ("", "($T)(($W){0} << {1})", "TI"),
    ("", "($T)({0} >> {1})", "TI"),
    ("", "($T)({0} >> 3)", "T"),
    ("", "($T)~{0}", "T"),
    ("", "($T){0}", "I"),
    ("", "($T){0}", "I"),
    ("", "($T){0}", "B"),
    ("", "($T)({0} ? {1} : {2})", "BTT"),
    # The divisor is neither 0 nor -1.
    *[("division", f"($T)({{0}} {operator} ($T)(({{1}} & ~3) | 2))", "TT") for operator in "/%"],
    ("division", "($T)({0} % 7)", "T"),
    *[("builtins", f"{name}({{0}}, {{1}})", "TT") for name in ["min", "max", "rotate", "mul_hi", "add_sat", "hadd"]],
    *[("builtins", f"($T){name}({{0}})", "T") for name in ["clz", "popcount"]],
    ("floats", "convert_$T_sat({0})", "F"),
    *[("floats", "($T){0}", "F")] * 2,
    *[("vectors", "($T){0}", "V")] * 2,
]
FLOAT_FORMS: list[Form] = [
    *[("", f"({{0}} {operator} {{1}})", "TT") for operator in "++-**"],
    ("", "(-{0})", "T"),
    ("", "({0} ? {1} : {2})", "BTT"),
    ("", "($T){0}", "I"),
    ("", "($T){0}", "F"),
    ("division", "({0} / {1})", "TT"),
    ("division", "sqrt({0})", "T"),
    ("builtins", "fma({0}, {1}, {2})", "TTT"),
    *[("builtins", f"{name}({{0}})", "T") for name in ["fabs", "floor"]],
]
VECTOR_FORMS: list[Form] = [
    *[("", f"({{0}} {operator} {{1}})", "TT") for operator in "+-*"],
    ("", "({0} < {1} ? {2} : {3})", "TTTT"),
    ("", "({0} ? {1} : {2})", "BTT"),
]
COMPARISONS = ["<", "<", ">", "<=", ">=", "==", "!="]


def constant(type: str, text: str) -> Expression:
    return Expression(type, f"(({type}){text})")


def bits_of(value: Expression) -> Expression:
    """An unsigned integer that depends on all of the value, but not on which NaN it is."""
    if value.type in VECTORS:
        return Expression("uint", f"fold_{value.type}({{0}})", (value,))
    if value.type in FLOATS or BITS[value.type] == 64:
        return Expression("uint", f"fold_{value.type.removeprefix('u')}({{0}})", (value,))
    return Expression("uint", "(uint){0}", (value,))


def fold_functions() -> dict[str, str]:
    """The functions that `bits_of` calls, each after those that it calls itself."""
    bodies = {
        "long": "(uint)x ^ (uint)(x >> 32)",
        "float": "x != x ? 1 : as_uint(x)",
        "double": "x != x ? 1 : fold_long(as_long(x))",
    }
    for vector in VECTORS:
        lanes = [bits_of(Expression(element_of(vector), f"x.s{lane}")) for lane in range(width_of(vector))]
        bodies[vector] = " + ".join(f"({lane} << {index})" for index, lane in enumerate(lanes))
    return {f"fold_{type}(": f"uint fold_{type}({type} x) {{ return {body}; }}" for type, body in bodies.items()}


@dataclass
class Expressions:
    random: Random
    features: frozenset[str]

    def integer_type(self) -> str:
        return self.random.choice([*BITS, *["uint", "int"] * 4])

    def float_type(self) -> str:
        return "double" if "double" in self.features and self.random.random() < 0.4 else "float"

    def vector_type(self) -> str:
        return self.random.choice([it for it in VECTORS if "floats" in self.features or "float" not in it])

    def any_type(self) -> str:
        choices = [self.integer_type] * 4
        choices += [self.float_type] * ("floats" in self.features) + [self.vector_type] * ("vectors" in self.features)
        return self.random.choice(choices)()

    def value(self, scope: Scope, type: str, depth: int = 2, uniform: bool = False) -> Expression:
        random = self.random
        if depth <= 0 or random.random() < 0.15:
            return self.leaf(scope, type, uniform)
        arrays = [array for array in scope.arrays if not uniform or array.sharing != "owned"]
        if type in BITS and arrays and random.random() < 0.3:
            return Expression(type, f"({type}){{0}}", (self.load(scope, random.choice(arrays), depth - 1, uniform),))
        if type in VECTORS and random.random() < 0.4:
            return self.shuffled(scope, type, depth - 1, uniform)
        forms = INTEGER_FORMS if type in BITS else FLOAT_FORMS if type in FLOATS else VECTOR_FORMS
        if type in BITS:
            forms = forms + [("", f"($T){name}({{0}}, {{1}})", "II") for name in scope.functions] * 3
        _, template, kinds = random.choice([form for form in forms if form[0] in self.features | {""}])
        operands = [self.operand(scope, kind, type, depth - 1, uniform) for kind in kinds]
        if type in BITS and template == "($T){0}" and kinds in "FV":
            operands = [bits_of(operands[0])]
        template = template.replace("$T", type).replace("$W", "ulong" if "long" in type else "uint")
        return Expression(type, template, tuple(operands))

    def operand(self, scope: Scope, kind: str, type: str, depth: int, uniform: bool) -> Expression:
        if kind == "B":
            return self.condition(scope, depth, uniform)
        types = {"T": lambda: type, "I": self.integer_type, "F": self.float_type, "V": self.vector_type}
        return self.value(scope, types[kind](), depth, uniform)

    def leaf(self, scope: Scope, type: str, uniform: bool) -> Expression:
        random = self.random
        usable = [variable for variable in scope.variables if variable.uniform or not uniform]
        alike = [variable for variable in usable if variable.type == type]
        if alike and random.random() < (0.4 if type in BITS else 0.8):
            return Expression(type, random.choice(alike).name)
        if random.random() < 0.75:
            name = random.choice([variable.name for variable in usable if variable.type in BITS])
            return constant(type, f"({element_of(type)}){name}" if type in VECTORS else name)
        if element_of(type) in FLOATS:
            return constant(type, random.choice(["0.0f", "1.0f", "-0.5f", "3.25f", "1e-3f", "1e20f", "0x1p-130f"]))
        bits = BITS[element_of(type)]
        number = random.choice([0, 1, random.randrange(16), random.getrandbits(bits), 1 << bits - 1, (1 << bits) - 1])
        return constant(type, f"({element_of(type)}){number:#x}ul")

    def shuffled(self, scope: Scope, type: str, depth: int, uniform: bool) -> Expression:
        width = width_of(type)
        if self.random.random() < 0.5:
            lanes = "".join(str(self.random.randrange(width)) for _ in range(width))
            return Expression(type, f"({{0}}).s{lanes}", (self.value(scope, type, depth, uniform),))
        elements = tuple(self.value(scope, element_of(type), depth * (width < 5), uniform) for _ in range(width))
        return Expression(type, f"(({type})({', '.join(f'{{{lane}}}' for lane in range(width))}))", elements)

    def condition(self, scope: Scope, depth: int = 1, uniform: bool = False) -> Expression:
        random = self.random
        if depth > 0 and random.random() < 0.2:
            both = tuple(self.condition(scope, depth - 1, uniform) for _ in range(2))
            return Expression("int", f"({{0}} {random.choice(['&&', '||'])} {{1}})", both)
        if random.random() < 0.5:
            test = f"(({{0}} & {random.choice([1, 2, 3, 4, 6])}) {random.choice(['==', '!='])} 0)"
            return Expression("int", test, (self.value(scope, "uint", depth, uniform),))
        type = self.float_type() if "floats" in self.features and random.random() < 0.2 else self.integer_type()
        sides = (self.value(scope, type, depth, uniform), self.value(scope, type, 0, uniform))
        return Expression("int", f"({{0}} {random.choice(COMPARISONS)} {{1}})", sides)

    def index(self, scope: Scope, depth: int, uniform: bool = False) -> Expression:
        """Any number: often one that rises by steps from one work-item or pass to the next."""
        rising = [it.name for it in scope.variables if not it.assignable and (it.uniform or not uniform)]
        if rising and self.random.random() < 0.6:
            name = self.random.choice([rising[-1], self.random.choice(rising)])
            return Expression("uint", f"({name} * {self.random.choice([1, 1, 1, 2, 3])} + {self.random.randrange(4)})")
        return self.value(scope, "uint", depth, uniform)

    def load(self, scope: Scope, array: Array, depth: int, uniform: bool = False) -> Expression:
        return Expression(array.type, element(array), (self.index(scope, depth, uniform),))


def element(array: Array) -> str:
    """The template of an element, for any index as operand 0."""
    return array.element.format(f"{{0}} % {array.length}u")
