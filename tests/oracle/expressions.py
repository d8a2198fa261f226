"""Draws expressions. A scope maps each index that may be used to its axis, or to None for a plain range."""

from tests.oracle import tree
from tests.oracle.tape import EXACT, SMOOTH
from tests.oracle.tree import AXES_OF, BOOLS, POINTS_OF, REALS, Binding, arithmetic, call, linear, number

NUMBERS = (0, 1, 1, 2, 3, -1, 0.5, 0.25, -1.5, 0.1)
ORDERINGS = ("<", "<=", ">", ">=")
WINDOWS = ((1, None, None), (None, -1, None), (1, -1, None))
ODD_WINDOWS = ((None, None, 2), (1, None, 3), (-2, None, None), (-3, None, 2), (0, 2, None))
_UNARY = [name for name in (*SMOOTH, *EXACT) if name not in ("atan2", "min", "max", "clamp")]
_DOMAINS = {"log": 0, "log10": 0, "sqrt": 0, "log1p": -1, "asin": None, "acos": None}


class Leaves:
    def __init__(self, random, axes):
        self.random, self.axes = random, axes
        self.elementwise = ""  # The axes that may go without a subscript although nothing binds them.

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *options):
        return self.random.choice(options)

    def index_on(self, axis, scope):
        names = [name for name in scope if scope[name] == axis]
        # The innermost is likeliest, so that a reduction mostly uses its own.
        return tree.index(self.one_of(*names, names[-1]), axis) if names else None

    def gather(self, axis, scope):
        names = [name for name, to in POINTS_OF.items() if to == axis and self.is_at_hand(name, scope)]
        return self.read(names, scope) if names else None

    def is_at_hand(self, name, scope):
        return set(AXES_OF[name]) <= {*scope.values(), *self.elementwise}

    def subscript(self, axis, scope):
        index, gather, counter = (
            self.index_on(axis, scope),
            self.gather(axis, scope),
            self.index_on(None, scope),
        )
        if gather and self.chance(0.15 if index else 0.8):
            return linear((1, gather), offset=self.one_of(*[0] * 12, 1))
        if not index and counter and self.chance(0.5):
            return linear((1, counter))
        if not index or self.chance(0.05):
            return linear(offset=self.one_of(0, 0, -1, -1, 1, -2))
        if self.chance(0.04):
            return linear((1, tree.size(axis)), (-1, index), offset=-1)
        terms = [(self.one_of(*[1] * 15, 2), index)]
        other = counter or self.index_on(axis, scope)
        if other.name != index.name and self.chance(0.6 if counter else 0.2):
            terms.append((self.one_of(1, 1, -1), other))
        return linear(*terms, offset=self.one_of(0, 0, 0, 0, 0, 1, 1, -1, -1, 2))

    def read(self, names, scope):
        def fit(name):
            used = set(AXES_OF[name])
            reached = {*scope.values(), *self.elementwise, *"n" * ("e" in scope.values())}
            return 0.1 ** len(used - reached) * (4 if used & {*list(scope.values())[-1:]} else 1)

        (name,) = self.random.choices(names, [fit(each) for each in names])
        if name == "b" and "t" in scope and self.chance(0.1):  # A finer axis, read in blocks.
            counter = self.index_on(None, scope)
            return tree.read(name, [linear((2, tree.index("t", "t")), *[(1, counter)] * bool(counter))])

        def along(axis):
            may_omit = name != "M" and (axis in scope or axis in self.elementwise)
            omits = may_omit and self.chance(0.3 if axis in scope.values() else 0.9)
            return None if omits else self.subscript(axis, scope)

        return tree.read(name, [along(axis) for axis in AXES_OF[name]])

    def leaf(self, scope):
        counted = [name for name, axis in scope.items() if not (axis and self.axes[axis].has_positions)]
        placed = [axis for axis in scope if axis in self.axes and self.axes[axis].has_positions]
        if counted and self.chance(0.05):
            name = self.one_of(*counted)
            return linear((1, tree.index(name, scope[name])))
        if placed and self.chance(0.05):
            axis = self.one_of(*placed)
            even = arithmetic(linear((1, tree.index(axis, axis))), "*", number(self.axes[axis].step or 0))
            return tree.alias(f"coord({axis})", self.axes[axis].coordinate or even)
        if self.chance(0.05):
            return self.one_of(tree.read("rate", axes=""), linear((1, tree.size(self.one_of(*"txn")))))
        return self.read(REALS, scope)

    def constant(self):
        return tree.alias("half", number(0.5)) if self.chance(0.1) else number(self.one_of(*NUMBERS))

    def on_indices(self, scope):
        name = self.one_of(*scope, list(scope)[-1])
        others = [linear((1, tree.index(each, scope[each]))) for each in scope if each != name]
        last = linear((1, tree.size(scope[name] or "t")), offset=-1)
        right = self.one_of(*others, *others, last, linear(offset=self.one_of(0, 1, 2)))
        left = linear((1, tree.index(name, scope[name])), offset=self.one_of(0, 0, 0, 1))
        return tree.comparison(left, self.one_of(*ORDERINGS, "!=", "!=", "=="), right)

    def binding(self, axis, scope):
        unused = [name for name in "ijk" if name not in scope] or ["k"]
        if axis is None:
            return Binding(
                self.one_of(*unused), None, self.one_of((0, 2, None), (0, 3, None), (-1, 2, None), (0, 3, 2))
            )
        if self.chance(0.5 if axis in scope else 0.15):
            return Binding(self.one_of(*unused), axis)
        return (
            Binding(axis, axis, self.one_of(*WINDOWS, *WINDOWS, *ODD_WINDOWS))
            if self.chance(0.2)
            else Binding(axis, axis)
        )


def within(scope, bindings):
    hidden = {binding.name for binding in bindings}
    return {name: axis for name, axis in scope.items() if name not in hidden} | {
        b.name: b.axis for b in bindings
    }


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

    def _definition(self, scope, depth):
        if not self._drawn or self.chance(0.6):
            axes = [axis for axis in dict.fromkeys(scope.values()) if axis and self.chance(0.8)]
            heads = [
                Binding(self.one_of(axis, axis, axis, "ijk"[k % 3]), axis) for k, axis in enumerate(axes[:3])
            ]
            body = self.value(within({}, heads), depth)
            heads = [head for head in heads if head.name in body.free]
            name = f"D{len(self._drawn)}"
            self.definitions[name] = (
                f"def {name}{f'[{joined}]' if (joined := ', '.join(map(str, heads))) else ''} = {body}"
            )
            self._drawn.append((name, heads, body))
        name, heads, body = self._drawn[-1]
        return tree.use(name, heads, body, [self.subscript(head.axis, scope) for head in heads])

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
