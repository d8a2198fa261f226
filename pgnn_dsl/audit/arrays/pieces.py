"""Cuts a constraint on large arrays into pieces that are judged apart, and exactly."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod

from sympy import Expr

from pgnn_dsl.plan.forms import extremes, fixed_value
from pgnn_dsl.semantics.expressions import Position, Read, Reduce, parts, subscripts_in, transform
from pgnn_dsl.semantics.program import Axis, Constraint, Input, Program
from pgnn_dsl.semantics.subscripts import Access, Index, Point, Size, Subscript

Box = dict[str, range]


@dataclass(frozen=True)
class Cut:
    """An axis along which each instance reads only its neighbours, and perhaps some fixed points."""

    index: Index
    before: int
    after: int
    is_counted: bool  # The law uses the index's value, so each piece must know where it lies.


def find_cuts(program: Program, constraint: Constraint, sizes: Mapping[str, int]) -> dict[str, Cut]:
    written = constraint.residual, constraint.condition
    subscripts = list(dict.fromkeys(subscripts_in(*written)))
    counted = {each.label for each in parts(*written) if isinstance(each, Position)}
    bound = [
        *constraint.indices,
        *(i for each in parts(*written) if isinstance(each, Reduce) for i in each.label[1]),
    ]
    plain = {index: range(index.window[0] or 0, index.window[1] or 0) for index in bound if not index.axis}
    cuts = {}
    for index in constraint.indices:
        axis = index.axis
        if axis is None or sum(each.axis == axis for each in bound) > 1:
            continue
        moving = [each for each in subscripts if index in each.indices and (each.axis or each not in counted)]
        fixed = [each for each in subscripts if each.axis == axis and each not in moving]
        is_local = all(each.axis == axis and _is_shift(each, index, plain) for each in moving)
        is_counted = any(index in each.indices for each in counted)
        wraps = program.axes[axis].periodic and any(each in counted and not each.lone_atom for each in moving)
        if (
            is_local
            and not wraps
            and all(isinstance(each.lone_atom, Point) and each not in counted for each in fixed)
        ):
            ends = [0, *(end for each in moving for end in extremes(each, plain | {index: range(1)}, sizes))]
            cuts[axis] = Cut(index, -min(ends), max(ends), is_counted)
    return cuts


def _is_shift(subscript: Subscript, index: Index, plain: Mapping[Index, range]) -> bool:
    return all(atom in plain or (atom, coefficient) == (index, 1) for atom, coefficient in subscript.terms)


def with_halo(points: range, cut: Cut, size: int, is_periodic: bool) -> range:
    """The points that these instances read. On a periodic axis they may lie beyond its ends."""
    start, stop = points.start - cut.before, points.stop + cut.after
    return range(start, stop) if is_periodic else range(max(start, 0), min(stop, size))


def tiles(box: Box, units: Mapping[str, int], rest: int, most: int) -> Iterator[Box]:
    """Boxes of whole `units` and at most `most` elements, if one unit allows; each point holds `rest`."""
    lengths = {dim: len(points) for dim, points in box.items()}
    for dim in box:
        others = rest * prod(length for other, length in lengths.items() if other != dim)
        lengths[dim] = min(
            lengths[dim], max(1, most // max(others, 1) // units.get(dim, 1)) * units.get(dim, 1)
        )
    cut = (
        [points[at : at + lengths[dim]] for at in range(0, len(points), lengths[dim] or 1)]
        for dim, points in box.items()
    )
    return (dict(zip(box, each, strict=True)) for each in product(*cut))


class Localizer:
    """The program for one piece, whose arrays begin at `starts` and whose instances are at `windows` in them.

    A fixed point of an axis that is cut becomes an input of its own, which `origins` describes.
    """

    def __init__(
        self,
        program: Program,
        sizes: Mapping[str, int],
        cuts: Mapping[str, Cut],
        windows: Box,
        starts: Mapping[str, int],
    ) -> None:
        self._sizes, self._starts = sizes, starts
        self._indices = {
            cuts[a].index: replace(cuts[a].index, window=(w.start, w.stop)) for a, w in windows.items()
        }
        self._inputs, self._axes = dict(program.inputs), dict(program.axes)
        self._periodic = {axis for axis in windows if program.axes[axis].periodic}
        self._axes |= {axis: Axis(axis) for axis in windows}
        self._cut = set(windows)
        self.origins: dict[str, tuple[str, Box]] = {}
        (constraint,) = program.constraints
        residual, condition = (
            transform(each, self._part) for each in (constraint.residual, constraint.condition)
        )
        indices = tuple(self._indices.get(index, index) for index in constraint.indices)
        local = replace(constraint, residual=residual, condition=condition, indices=indices)
        self.program = replace(program, axes=self._axes, inputs=self._inputs, constraints=(local,))

    def _part(self, part: Expr) -> Expr:
        if isinstance(part, Read):
            return Read(self._access(part.label))
        if not isinstance(part, Position):
            return part
        moved = sum(n * self._starts[atom.axis] for atom, n in part.label.terms if atom in self._indices)
        local = self._subscript(part.label)
        return Position(
            replace(local, axis=None if local.axis in self._cut else local.axis, offset=local.offset + moved)
        )

    def _access(self, access: Access) -> Access:
        subscripts, fixed = [], {}
        for each in access.subscripts:
            if each.axis in self._cut and isinstance(point := each.lone_atom, Point):
                at = fixed_value(point, self._sizes)
                at = at % self._sizes[point.axis] if point.axis in self._periodic else at
                fixed[point.axis], axis = range(at, at + 1), f"{point.axis}@{at}"
                self._axes[axis] = Axis(axis)
                subscripts.append(Subscript(axis, ((Point(axis, 0), 1),)))
            else:
                subscripts.append(self._subscript(each))
        name = access.name + "".join(f"@{axis}{at.start}" for axis, at in fixed.items())
        if fixed:
            source: Input = self._inputs[access.name]
            self._inputs[name] = replace(source, name=name, axes=tuple(str(each.axis) for each in subscripts))
            self.origins[name] = access.name, fixed
        return Access(name, tuple(subscripts))

    def _subscript(self, subscript: Subscript) -> Subscript:
        terms, offset = [], subscript.offset
        for atom, coefficient in subscript.terms:
            if isinstance(atom, Size | Point) and atom.axis in self._cut:
                offset += coefficient * fixed_value(atom, self._sizes)
            else:
                local = self._access(atom) if isinstance(atom, Access) else self._indices.get(atom, atom)  # type: ignore[arg-type]
                terms.append((local, coefficient))
        return Subscript(subscript.axis, tuple(terms), offset)
