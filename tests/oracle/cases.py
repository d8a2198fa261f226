"""Draws a whole program with its inputs."""

import random
from dataclasses import dataclass

import numpy as np

from tests.oracle import tree
from tests.oracle.expressions import Expressions
from tests.oracle.leaves import ORDERINGS, within
from tests.oracle.naive import Expected
from tests.oracle.tape import Unsettled
from tests.oracle.tree import AXES_OF, BOOLS, POINTS_OF, REALS, Axis, Law

_OPTIONS = {
    "weight": (0, 2, 0.5, 10),
    "reduce": ("sum", "sum", "mean"),
    "penalty": ("squared", "linear", "huber(0.5)", "huber(2)"),
    "scale": (2, 0.25, 3),
    "tol": (0, 0.25, 1),
}


@dataclass
class Given:
    values: np.ndarray
    is_batched: bool = False
    valid: np.ndarray | None = None
    scaling: tuple | None = None  # Its mean and std, if it arrives normalised.


class Case:
    def __init__(self, draws, dtype):
        self._random, self.dtype = draws, dtype
        self._numbers = np.random.default_rng(draws.getrandbits(32))
        long = draws.choice([*"txneb", *[None] * 5])  # Past a kernel's vector width, with a remainder.
        self.batch = (19,) if long == "b" else draws.choice([(), (), (1,), (2,), (3,), (2, 2), (2, 1)])
        self.axes = {name: self._axis(name, name == long) for name in "txne"}
        drawer = Expressions(draws, self.axes)
        self.laws = [self._law(f"law{k}", drawer) for k in range(draws.choice([1, 1, 1, 2, 3]))]
        self._definitions = list(drawer.definitions.values())
        self.inputs = self._inputs()

    def _axis(self, name, is_long):
        length = self._random.choice([9, 17, 21, 35] if is_long else [1, 2, 3, 3, 4, 4, 5, 5, 6])
        if name in "ne":
            return Axis(length)
        step = self._random.choice([0.5, 2, 0.1])
        uneven = tree.read(
            f"z{name}", axes=self._random.choice([name, name, name, "tx" if name == "x" else "t"])
        )
        spacing = self._random.choice([{}, {"step": step}, {"coordinate": uneven}])
        return Axis(length, "coordinate" not in spacing and self._random.random() < 0.3, **spacing)

    def _law(self, name, drawer):
        axes = drawer.one_of("", "t", "x", "tx", "tx", "tx", "xt", "xx", "n", "n", "tn", "e", "te", "nn")
        drawer.elementwise = "".join(axis for axis in axes if drawer.chance(0.3))
        bindings = []
        for axis in axes:
            drawn = drawer.binding(axis, within({}, bindings))
            if axis not in drawer.elementwise and all(drawn.name != each.name for each in bindings):
                bindings.append(drawn)
        scope, depth = within({}, bindings), drawer.one_of(1, 1, 2, 2, 3)
        operator = drawer.one_of(*ORDERINGS, "=", "=", "==")
        sides = [drawer.value(scope, depth), drawer.operand(scope, depth - 1)]
        if operator in ORDERINGS and drawer.chance(0.2):
            sides.insert(0, drawer.operand(scope, 0))
        width = drawer.one_of(tree.number(0.5), tree.call("abs", drawer.leaf(scope)))
        law = Law(
            name,
            operator,
            sides,
            width if operator not in ORDERINGS and drawer.chance(0.2) else None,
            bindings,
            drawer.condition(scope, depth) if drawer.chance(0.3) else None,
            {key: drawer.one_of(*choices) for key, choices in _OPTIONS.items() if drawer.chance(0.15)},
        )
        law.bindings = [each for each in bindings if any(each.name in part.free for part in law.parts)]
        if not any(part.reads & set(REALS) for part in law.parts):
            raise Unsettled
        return law

    def _inputs(self):
        has_ties, has_gaps, has_nans = (self._random.random() < chance for chance in (0.65, 0.35, 0.12))
        inputs = {}
        for name, axes in self._declared().items():
            is_batched = bool(self.batch) and self._random.random() < (0.7 if name in REALS else 0.25)
            shape = (*(self.batch if is_batched else ()), *(self.axes[axis].length for axis in axes))
            given = inputs[name] = Given(self._values(name, shape, has_ties), is_batched)
            if has_gaps and self._random.random() < (0.6 if name in REALS else 0.1):
                given.valid = np.asarray(self._numbers.random(shape) > 0.15)
            if name in REALS:
                if has_nans:
                    given.values[self._numbers.random(shape) < 0.05] = np.nan
                if given.valid is not None:
                    given.values[~given.valid] = self._random.choice([np.nan, np.nan, np.inf, 0])
                given.scaling = (0.5, 2) if self._random.random() < 0.04 else None
        return inputs | {"rate": Given(np.array(0.75))}

    def _values(self, name, shape, has_ties):
        if name in BOOLS:
            return np.asarray(self._numbers.random(shape) < 0.7)
        if name in POINTS_OF:
            return self._numbers.integers(self.axes[POINTS_OF[name]].length, size=shape)
        if name not in REALS:  # A coordinate, which may run either way.
            return self._random.choice([1, 1, -1]) * (self._numbers.integers(1, 5, shape) / 4).cumsum(-1)
        values = self._numbers.integers(-4, 5, shape) / 2 if has_ties else self._numbers.normal(size=shape)
        return np.array(np.asarray(values, self.dtype), np.float64)

    def _declared(self):
        """Those that are read, and one for the length of each axis."""
        read = {name for law in self.laws for part in law.parts for name in part.reads}
        defined = " ".join(self._definitions).translate(str.maketrans("[](),", "     ")).split()
        declared = {name: axes for name, axes in AXES_OF.items() if name in (*read, *defined, *"abpf")}
        return declared | {
            axis.coordinate.name: axis.coordinate.axes for axis in self.axes.values() if axis.coordinate
        }

    def __str__(self):
        lines = ["const half = 1/2", "param rate = 0.75", "extern outside(y)"]
        for name, axis in self.axes.items():
            spacing = f" at {axis.coordinate}" if axis.coordinate else f" step {axis.step}" * bool(axis.step)
            lines += [f"axis {name}{' periodic' * axis.periodic}{spacing}"] * (axis.periodic or bool(spacing))
        for name, axes in self._declared().items():
            kind = ": bool" if name in BOOLS else f": index({POINTS_OF[name]})" if name in POINTS_OF else ""
            lines.append(f"var {name}[{', '.join(axes)}]{kind}".replace("[]", ""))
        return "\n".join([*lines, *self._definitions, *map(str, self.laws)])


def draw(seed):
    """A case and what it should give. Even seeds are in float64, and odd ones in float32."""
    draws = random.Random(seed)
    while True:
        try:
            case = Case(draws, np.float32 if seed % 2 else np.float64)
            return case, Expected(case)
        except Unsettled:
            continue
