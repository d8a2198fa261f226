"""Draws values and conditions."""

from tests.oracle import tree
from tests.oracle.leaves import ORDERINGS, WINDOWS, Leaves, within
from tests.oracle.tape import EXACT, SMOOTH
from tests.oracle.tree import BOOLS, Binding, arithmetic, call, linear, number

_UNARY = [name for name in (*SMOOTH, *EXACT) if name not in ("atan2", "min", "max", "clamp")]
_DOMAINS = {"log": 0, "log10": 0, "sqrt": 0, "log1p": -1, "asin": None, "acos": None}


class Expressions(Leaves):
    def __init__(self, random, axes):
        super().__init__(random, axes)
        self.definitions = {}  # Their text, by name.
        self._drawn = []

    def value(self, scope, depth):
        """Never a constant, which the checker would refuse if it were undefined."""
        if depth <= 0 or self.chance(0.1):
            return self.leaf(scope)
        weights = {
            self._arithmetic: 6,
            self._function: 4,
            self._branch: 2,
            self._reduction: 3,
            self._scatter: 4 * ("n" in scope.values()),
            self._stencil: 2,
            self._definition: 2,
            self._difference: 1,
            self._neighbours: 2,
            self._running_sum: 1,
            self._matrix_product: 1,
        }
        return self.random.choices(list(weights), weights.values())[0](scope, depth - 1)

    def operand(self, scope, depth):
        return self.constant() if self.chance(0.3) else self.value(scope, depth)

    def condition(self, scope, depth):
        if depth > 0 and self.chance(0.35):
            word = self.one_of("and", "and", "or", "not")
            return tree.logic(word, *(self.condition(scope, depth - 1) for _ in range(1 + (word != "not"))))
        if scope and self.chance(0.3):
            return self.on_indices(scope)
        if self.chance(0.3):
            return self.read(BOOLS, scope)
        middle = self.value(scope, depth - 1)
        if self.chance(0.15):
            return tree.between(number(-1), middle, self.operand(scope, 0))
        return tree.comparison(
            middle, self.one_of(*ORDERINGS, *ORDERINGS, "!=", "=="), self.operand(scope, 0)
        )

    def _arithmetic(self, scope, depth):
        first, second, third = self.value(scope, depth), self.operand(scope, depth), self.operand(scope, 0)
        positive = arithmetic(number(0.5), "+", call("abs", self.value(scope, 0)))
        return self.one_of(
            arithmetic(first, self.one_of(*"+-*"), second),
            arithmetic(second, self.one_of(*"+-*"), first),
            arithmetic(first, self.one_of(*"+-"), second, self.one_of(*"+-"), third),
            arithmetic(first, "*", second, "/", self.one_of(positive, number(4), number(3))),
            arithmetic(first, "^", number(self.one_of(2, 2, 2, 3, 4, 1))),
            self.one_of(
                tree.alias(f"(-{first})", arithmetic(number(0), "-", first)),
                arithmetic(positive, "^", self.one_of(number(-1), number(-2), number(1.5), first)),
                tree.branch(arithmetic(second, "/", first), tree.comparison(first, "!=", number(0)), third),
                arithmetic(arithmetic(first, "+", second), "-", first),
            ),
        )

    def _function(self, scope, depth):
        x = self.value(scope, depth)
        if self.chance(0.35):
            y, z = self.operand(scope, depth), self.operand(scope, 0)
            norm = call("sqrt", arithmetic(arithmetic(x, "^", number(2)), "+", arithmetic(y, "^", number(2))))
            extreme = self.one_of("min", "max")
            return self.one_of(
                call(extreme, x, y), call(extreme, x, y, z), call("clamp", x, y, z), call("atan2", x, y), norm
            )
        name = self.one_of(*_UNARY, "abs", "relu")
        if name not in _DOMAINS or self.chance(0.1):
            return call(name, x)
        inside = (
            (call("abs", x), "<", number(1)) if _DOMAINS[name] is None else (x, ">", number(_DOMAINS[name]))
        )
        return tree.branch(call(name, x), tree.comparison(*inside), self.operand(scope, 0))

    def _branch(self, scope, depth):
        return tree.branch(
            self.operand(scope, depth), self.condition(scope, depth), self.operand(scope, depth)
        )

    def _reduction(self, scope, depth):
        name = self.one_of("sum", "sum", "mean", "prod", "min", "max", "integral")
        spaced = [axis for axis in "tx" if self.axes[axis].has_positions]
        coordinate, bindings = None, []
        if name == "integral" and spaced:
            axis = self.one_of(*spaced)
            bindings = [Binding(axis, axis, self.one_of(*WINDOWS, *[(None, None, None)] * 6))]
            coordinate = self.axes[axis].coordinate
        else:
            name = name.replace("integral", "sum")
            for axis in self.random.sample([*"txne", None, None], self.one_of(1, 1, 1, 2)):
                drawn = self.binding(axis, within(scope, bindings))
                bindings = [*(each for each in bindings if each.name != drawn.name), drawn]
        inner = within(scope, bindings)
        body = self.value(inner, depth)
        where = self.condition(inner, depth) if self.chance(0.4) else None
        used = [each for each in bindings if each.name in body.free | (where or body).free]
        return tree.reduction(name, body, used, where, coordinate) if used else body

    def _scatter(self, scope, depth):
        inner = within(scope, bindings := [Binding("e", "e")])
        at = linear((1, self.index_on("n", scope)), offset=self.one_of(*[0] * 8, 1))
        ends = [linear((1, tree.read(name, [linear((1, tree.index("e", "e")))]))) for name in ("src", "dst")]
        tests = tree.comparison(ends[0], "==", at), tree.comparison(at, "==", ends[1])
        where = self.one_of(*tests, *tests, tree.logic("or", *tests))
        if self.chance(0.3):
            where = tree.logic("and", *self.random.sample([where, self.condition(inner, depth)], 2))
        name = self.one_of("sum", "sum", "sum", "mean", "prod", "min", "max")
        return tree.reduction(name, self.operand(inner, depth), bindings, where)

    def _stencil(self, scope, depth):
        axes = [
            axis for axis in "tx" if self.axes[axis].has_positions and axis in (*scope, *self.elementwise)
        ]
        if not axes:
            return self._arithmetic(scope, depth)
        axis = self.one_of(*axes)
        body = self.value({name: on for name, on in scope.items() if on != axis or name == axis}, depth)
        if axis not in body.free:
            return body
        return tree.stencil(body, axis, self.one_of(1, 2), self.axes[axis].coordinate)

    def _define(self, heads, body):
        name = f"D{len(self._drawn)}"
        self.definitions[name] = f"def {name}[{', '.join(map(str, heads))}] = {body}".replace("[]", "")
        self._drawn.append((name, heads, body))
        return name

    def _definition(self, scope, depth):
        if not self._drawn or self.chance(0.6):
            axes = [axis for axis in dict.fromkeys(scope.values()) if axis and self.chance(0.8)]
            heads = [
                Binding(self.one_of(axis, axis, axis, "ijk"[k % 3]), axis) for k, axis in enumerate(axes[:3])
            ]
            body = self.value(within({}, heads), depth)
            heads = [head for head in heads if head.name in body.free]
            self._define(heads, body)
        name, heads, body = self._drawn[-1]
        return tree.use(name, heads, body, [self.subscript(head.axis, scope) for head in heads])

    def _neighbours(self, scope, depth):
        """One expression at two or three shifts, which a back end may compute once."""
        axes = [axis for axis in scope if axis == scope[axis]]
        if not axes:
            return self._arithmetic(scope, depth)
        axis = self.one_of(*axes)
        body = call("tanh", self.value({each: each for each in [*axes, axis]}, depth))
        heads = [Binding(each, each) for each in axes if each in body.free]
        name = self._define(heads, body)

        def at(by):
            here = [linear((1, tree.index(h.name, h.axis)), offset=by * (h.axis == axis)) for h in heads]
            return tree.use(name, heads, body, here)

        return self.one_of(
            arithmetic(at(1), "-", at(0)),
            arithmetic(at(1), "*", at(-1)),
            arithmetic(at(-1), "+", at(0), "-", at(1)),
        )

    def _running_sum(self, scope, depth):
        outer = [name for name, axis in scope.items() if axis and name != "k"]
        if not outer:
            return self._reduction(scope, depth)
        name = self.one_of(*outer)
        binding = Binding("k", scope[name])
        inner = within({each: axis for each, axis in scope.items() if each != name}, [binding])
        sides = [
            linear((1, tree.index(each, scope[name])), offset=self.one_of(0, 0, 1)) for each in ("k", name)
        ]
        self.random.shuffle(sides)
        where = tree.comparison(sides[0], self.one_of(*ORDERINGS), sides[1])
        if self.chance(0.3):
            where = tree.logic("and", where, self.condition(inner, 0))
        return tree.reduction(self.one_of("sum", "sum", "mean"), self.value(inner, depth), [binding], where)

    def _matrix_product(self, scope, depth):
        here, along = self.subscript("t", scope), linear((1, tree.index("k", "x")))
        if "k" in here.free:
            return self._reduction(scope, depth)
        others = {name: axis for name, axis in scope.items() if axis != "t"}
        factors = (
            tree.read("w", [along, here]),
            tree.read("b", [along]),
            self.operand(within(others, [Binding("k", "x")]), 0),
        )
        return tree.reduction(
            "sum", arithmetic(factors[0], "*", factors[1], "*", factors[2]), [Binding("k", "x")]
        )

    def _difference(self, scope, depth):
        """One function at two places, as in `rho(T[d]) - rho(T[d+1])`."""

        def density(y, _):
            return arithmetic(
                number(64), "*", arithmetic(number(1), "-", arithmetic(y, "*", y, "/", number(16)))
            )

        def bent(y, _):
            return arithmetic(call("tanh", y), "*", y)

        def weighed(y, j):
            weight = tree.read("b", [linear((1, tree.index(j, "x")))])
            return tree.reduction("sum", arithmetic(y, "*", weight), [Binding(j, "x")])

        function = self.one_of(density, bent, weighed)
        name = function.__name__
        self.definitions[name] = f"def {name}(y) = {function(tree.Node('parameter', 'y'), 'j')}"
        source = [self.one_of("u", "a", "b")]
        arguments = [
            self.read(source, scope) if self.chance(0.8) else self.value(scope, depth) for _ in range(2)
        ]
        # In the meaning, the function's own `j` has a name that its caller's cannot have.
        left, right = (tree.alias(f"{name}({each})", function(each, "own j")) for each in arguments)
        return arithmetic(left, "-", right)
