"""Random .pgc text: derived from the grammar, written to be nearly valid, or mutated."""

import re
from collections import defaultdict
from functools import cache

from lark import Lark

from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.reductions import REDUCTIONS
from pgnn_dsl.syntax.parser import grammar

NAMES = [
    "a",
    "b",
    "u",
    "T",
    "x",
    "d",
    "i",
    "k",
    "f",
    "src",
    "ice",
    "pi",
    "sum",
    "diff",
    "min",
    "weight",
    "water",
]
NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "10",
    "0.5",
    "273.15",
    "100",
    "1000",
    "1001",
    "1e308",
    "1e-308",
    "5e-324",
    "1e155",
]
UNITS = [
    "m",
    "km",
    "s",
    "K",
    "degC",
    "degF",
    "delta_degC",
    "%",
    "deg",
    "1",
    "rpm",
    "Hz",
    "K/km",
    "m^300",
    "Ym^12",
]
ODDITIES = [*"()[],:=<>+-*/^#\"'\\.\n\t\r\0\x1b²⁻½·−≤µ°€\u0301\u200b\u2028\ud800٣", "\n  ", "**", "9" * 400]
TOKENS = {
    "NAME": NAMES,
    "NUMBER": NUMBERS,
    "UNIT_NAME": UNITS,
    "SCALE_NAME": ["°C", "deg F", "Δ°C"],
    "ATTACHED_EXPONENT": ["\b2", "\b-1", "\b0"],
    "HYPHEN": ["*"],
    "FRACTION": ["½"],
    "SUPERSCRIPT": ["²", "⁻¹", "⁰"],
    "STRING": ['"absent.pgc"', '""'],
    "COMPARATOR": ["<=", ">", "==", "!="],
    "_ARROW": ["->"],
    "_POWER": ["^"],
    "MINUS": ["-"],
    "TIMES": ["*"],
    "DIVIDE": ["/"],
}
DECLARATIONS = {
    "a": "var a{unit}{range}",
    "b": "var b{unit}{range}",
    "u": "var u[x]{unit}{range}",
    "T": "var T[x, d]{unit}{range}",
    "src": "var src[d]: index(x)",
    "ice": "var ice[x]: bool",
    "k": "const k = {number}",
    "p": "param p{unit} = 1{range}",
    "g": "extern g(v{unit}){result}",
    "rho": "use water",
}


@cache
def rules():
    parser = Lark(grammar(), parser="lalr")
    expansions = defaultdict(list)
    for rule in parser.rules:
        expansions[rule.origin.name].append([symbol.name for symbol in rule.expansion])
    # A terminal is a fixed string, or a keyword that is named after itself.
    spelled = {
        each.name: [each.pattern.value if each.pattern.type == "str" else each.name.strip("_").lower()]
        for each in parser.terminals
    }
    return expansions, spelled | TOKENS


def derived(rng):
    """Statements that follow the grammar, and mean little."""
    expansions, tokens = rules()

    def derive(symbol, depth):
        if symbol in tokens:
            return rng.choice(tokens[symbol])
        choices = expansions[symbol]
        if rng.random() < (1 if depth > 40 else 0.8 if depth > 2 else 0):
            choices = [each for each in choices if len(each) == min(map(len, choices))]
        return " ".join(derive(each, depth + 1) for each in rng.choice(choices))

    return "\n".join(derive("start", 0) for _ in range(rng.randint(1, 3))).replace(" \b", "")


def mutated(rng, text):
    tokens = re.findall(r"\w+|\s+|.", re.sub("#.*", "", text))
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at = rng.randrange(len(tokens) + 1)
        words = [k for k, token in enumerate(tokens) if token[0].isalnum()] or [0]
        match rng.randrange(6):
            case 0:
                del tokens[at : at + rng.choice([1, 2, 8])]
            case 1:
                tokens.insert(at, rng.choice(ODDITIES))
            case 2:
                tokens[at:at] = tokens[at : at + rng.randint(1, 6)] * rng.choice([1, 1, 2, 120])
            case _:
                at = rng.choice(words)
                pool = (
                    NUMBERS if "".join(tokens[at : at + 1])[:1].isdigit() else [*tokens[::2], *NAMES, *UNITS]
                )
                tokens[at : at + 1] = [rng.choice(pool)]
    return "".join(tokens)


class Writer:
    """Files that mostly declare what they use and bind their indices, so that they reach the later stages."""

    def __init__(self, rng):
        self.rng, self.has_units = rng, rng.random() < 0.3

    def pick(self, *choices):
        return self.rng.choice(choices)

    def unit(self, form):
        return form.format(self.pick(*UNITS)) if self.has_units and self.rng.random() < 0.6 else ""

    def number(self):
        return self.pick("", "", "-") + self.pick(*NUMBERS[: self.pick(6, 6, 6, None)]) + self.unit(" [{}]")

    def subscript(self, axis, bound):
        forms = [
            "{}",
            "{}",
            "{}+1",
            "{}-2",
            "2*{}",
            "-{}",
            f"size({axis})-1-{{}}",
            "{}+i" * ("i" in bound) or "{}",
        ]
        if axis == "x" and "d" in bound and self.rng.random() < 0.3:
            return "src[d]"
        return self.pick(*forms).format(axis) if axis in bound else self.pick("0", "-1")

    def condition(self, depth, bound):
        match self.rng.randrange(5):
            case 0:
                return self.pick(
                    "ice",
                    "not ice",
                    *(f"{index} > 0" for index in bound),
                    "src == x" * ("x" in bound) or "ice",
                )
            case 1 if depth:
                return self.pick(" and ", " or ").join(self.condition(depth - 1, bound) for _ in range(2))
        return f"{self.value(depth - 1, bound)} {self.pick('<', '>=', '==', '!=')} {self.value(0, bound)}"

    def binding(self, depth, bound):
        """Something that uses a new index, that index, and the clauses that bind it."""
        index = self.pick("x", "d", "i")
        window = (
            self.pick("", "", "", " in 1:-1", " in ::2", " in -2:")
            if index != "i"
            else self.pick(" in x", " in 0:3")
        )
        bound = (*bound, index)
        where = f" where {self.condition(depth, bound)}" if self.rng.random() < 0.3 else ""
        return f"T[d={index}]" if index == "d" else f"u[{index}]", bound, f" over {index}{window}{where}"

    def value(self, depth, bound, local=()):
        def inner():
            return self.value(depth - 1, bound, local)

        match self.rng.randrange(12) if depth > 0 else -1:
            case 0 | 1 | 2 | 3:
                return f"({inner()} {self.pick(*'+-*/')} {inner()})"
            case 4:
                return f"({inner()})^{self.pick('2', '-1', '0.5', '0', 'a', self.number())}"
            case 5:
                name = self.pick(*BUILTINS)
                return f"{name}({', '.join(inner() for _ in range(BUILTINS[name].arity))})"
            case 6:
                return f"({inner()} if {self.condition(depth - 1, bound)} else {inner()})"
            case 7:
                used, inside, clauses = self.binding(depth - 1, bound)
                return f"{self.pick(*REDUCTIONS)}({used} * {self.value(depth - 1, inside, local)}{clauses})"
            case 8:
                return f"diff(T * {inner()}, {self.pick(*'xdaau')}{self.pick('', '', ', 2')})"
            case 9:
                return f"{self.pick('g', 'rho' if self.has_units else 'g', 'g' if local else 'f')}({inner()})"
            case 10 if self.has_units:
                return f"to({inner()}, [{self.pick(*UNITS)}])"
        x, d = (self.subscript(axis, bound) for axis in "xd")
        others = local * 4 or (f"U[{x}]",)
        return self.pick(
            *"abuTkp", self.number(), self.number(), f"u[{x}]", f"T[{x}, {d}]", "coord(d)", *others
        )

    def constraint(self):
        used, bound, clauses = self.binding(1, ()) if self.rng.random() < 0.5 else ("", (), "")
        left, right = (
            self.value(self.pick(0, 1, 2, 3), bound) + f" + {used}" * bool(used),
            self.value(1, bound),
        )
        relation = self.pick("{} = {}", "{} <= {}", "{} > {}", "-1 <= {} <= {}", "{} = {} within k")
        option = self.pick("weight", "tol", "scale") + "=" + self.number().lstrip("-")
        options = self.pick("", "", "", f" with {option}", " with penalty=huber(1), reduce=sum")
        return relation.format(left, right) + clauses + options

    def file(self):
        body = "\n".join(self.constraint() for _ in range(self.pick(1, 1, 2)))
        if re.search(r"\bf\(", body):
            body += f"\ndef f(v{self.unit(': {}')}){self.unit(' -> {}')} = {self.value(2, (), ('v',))}"
        if "U[" in body:
            body += f"\ndef U[x] = {self.value(1, ('x',), ('u[x]',))}"
        lines = [
            "axis x" + self.pick(" step 0.1" + self.unit(" [{}]"), " periodic step 2", " at z"),
            "axis d" + self.pick(" at depth", " step 1"),
            body,
        ]
        for name, form in DECLARATIONS.items():
            if re.search(rf"\b{name}\b", body):
                bounds = self.pick(
                    "", " with min=0, max=2", " with min=-1, max=1e9", " with min=-1e308, max=1e308"
                )
                lines.append(
                    form.format(
                        unit=self.unit(": {}"), result=self.unit(" -> {}"), range=bounds, number=self.number()
                    )
                )
        self.rng.shuffle(lines)
        return "\n".join(lines)
