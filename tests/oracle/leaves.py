"""Draws reads, subscripts and indices.

A scope maps each index that may be used to its axis, or to None for a plain range.
"""

from tests.oracle import tree
from tests.oracle.tree import AXES_OF, POINTS_OF, REALS, Binding, arithmetic, linear, number

NUMBERS = (0, 1, 1, 2, 3, -1, 0.5, 0.25, -1.5, 0.1)
ORDERINGS = ("<", "<=", ">", ">=")
WINDOWS = ((1, None, None), (None, -1, None), (1, -1, None))
ODD_WINDOWS = ((None, None, 2), (1, None, 3), (-2, None, None), (-3, None, 2), (0, 2, None))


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
