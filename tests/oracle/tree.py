"""The generator's own tree. `str` of a node is its .pgc text."""

from dataclasses import dataclass, field

AXES_OF = {
    "u": "tx",
    "v": "tx",
    "w": "xt",
    "a": "t",
    "b": "x",
    "s": "",
    "p": "n",
    "q": "tn",
    "f": "e",
    "g": "te",
    "M": "nn",
    "ok": "t",
    "wet": "tx",
    "live": "e",
    "src": "e",
    "dst": "e",
    "top": "t",
}
BOOLS = ("ok", "wet", "live")
POINTS_OF = {"src": "n", "dst": "n", "top": "x"}
REALS = tuple(name for name in AXES_OF if name not in (*BOOLS, *POINTS_OF))


class Node:
    """`free` holds the indices and elementwise axes that it varies with; `reads`, its inputs and params."""

    def __init__(self, kind, text, *children, free=(), bound=(), reads=(), **details):
        self.kind, self.text, self.children = kind, text, children
        self.free = frozenset(free).union(*(child.free for child in children)) - set(bound)
        self.reads = frozenset(reads).union(*(child.reads for child in children))
        self.__dict__.update(details)

    def __str__(self):
        return self.text


@dataclass(frozen=True)
class Axis:
    length: int
    periodic: bool = False
    step: float | None = None
    coordinate: Node | None = None

    @property
    def has_positions(self):
        return bool(self.step or self.coordinate)


@dataclass(frozen=True)
class Binding:
    name: str
    axis: str | None
    window: tuple = (None, None, None)

    def __str__(self):
        if self.window == (None, None, None):
            return self.name if self.name == self.axis else f"{self.name} in {self.axis}"
        ends = ":".join("" if end is None else str(end) for end in self.window).removesuffix(":")
        return f"{self.name} in {ends}"


@dataclass
class Law:
    name: str
    operator: str
    sides: list
    within: Node | None
    bindings: list
    where: Node | None
    options: dict = field(default_factory=dict)

    @property
    def parts(self):
        return [part for part in (*self.sides, self.within, self.where) if part]

    def __str__(self):
        clauses = {
            "within": self.within,
            "over": ", ".join(map(str, self.bindings)),
            "where": self.where,
            "with": ", ".join(f"{key}={value}" for key, value in self.options.items()),
        }
        relation = f" {self.operator} ".join(map(str, self.sides))
        return " ".join([f"{self.name}: {relation}", *(f"{k} {v}" for k, v in clauses.items() if v)])


def number(value):
    return Node("number", f"({value})" if value < 0 else str(value), value=value)


def index(name, axis):
    return Node("index", name, free=[name], name=name, axis=axis)


def size(axis):
    return Node("size", f"size({axis})", axis=axis)


def linear(*terms, offset=0):
    """A subscript, from pairs of a whole number and an index, a size or an index input."""
    words = [{1: f"+ {atom}", -1: f"- {atom}"}.get(times, f"+ {times}*{atom}") for times, atom in terms]
    words += [f"{offset:+}"] * (bool(offset) or not terms)
    text = " ".join(words).lstrip("+ ")
    return Node("linear", text, *(atom for _, atom in terms), terms=terms, offset=offset)


def read(name, subscripts=None, axes=None):
    """A subscript of None leaves its axis elementwise."""
    axes = AXES_OF[name] if axes is None else axes
    subscripts = subscripts or [None] * len(axes)

    def written(axis, subscript):
        names_axis = len(subscript.terms) == 1 and getattr(subscript.terms[0][1], "axis", None) == axis
        return str(subscript) if all(subscripts) or names_axis else f"{axis}={subscript}"

    given = ", ".join(written(*pair) for pair in zip(axes, subscripts, strict=True) if pair[1])
    filled = [each or linear((1, index(axis, axis))) for axis, each in zip(axes, subscripts, strict=True)]
    return Node("read", f"{name}[{given}]" if given else name, *filled, reads=[name], name=name, axes=axes)


def call(name, *arguments):
    return Node("call", f"{name}({', '.join(map(str, arguments))})", *arguments, name=name)


def arithmetic(first, *rest):
    """Operands with an operator between each two, all of one precedence."""
    text = f"({' '.join(map(str, (first, *rest)))})"
    return Node("arithmetic", text, first, *rest[1::2], operators=rest[::2])


def comparison(left, symbol, right):
    return Node("comparison", f"{left} {symbol} {right}", left, right, symbol=symbol)


def between(low, middle, high):
    links = comparison(low, "<", middle), comparison(middle, "<=", high)
    return Node("logic", f"{low} < {middle} <= {high}", *links, word="and")


def logic(word, *operands):
    text = f"not {operands[0]}" if word == "not" else f" {word} ".join(map(str, operands))
    return Node("logic", f"({text})", *operands, word=word)


def branch(then, condition, otherwise):
    return Node("branch", f"({then} if {condition} else {otherwise})", condition, then, otherwise)


def reduction(name, body, bindings, where=None, coordinate=None):
    text = f"{name}({body} over {', '.join(map(str, bindings))}{f' where {where}' if where else ''})"
    children = [each for each in (body, where, coordinate) if each]
    bound = [binding.name for binding in bindings]
    return Node("reduction", text, *children, bound=bound, name=name, bindings=bindings, where=where)


def stencil(body, axis, order, coordinate):
    text = f"diff({body}, {axis}{', 2' * (order == 2)})"
    return Node("stencil", text, body, *[coordinate] * bool(coordinate), axis=axis, order=order)


def use(name, heads, body, subscripts):
    """Of a `def` with these indices."""
    text = f"{name}[{', '.join(map(str, subscripts))}]" if heads else name
    free = body.free - {head.name for head in heads}
    return Node("use", text, *subscripts, free=free, reads=body.reads, heads=heads, body=body)


def alias(text, meaning):
    return Node("alias", text, meaning)
