"""One plan, printed as a function of torch operations."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from sympy import Add, Expr, Mul, Pow

from pgnn_dsl.plan.bounds import stays_on_axis
from pgnn_dsl.plan.forms import Count, Fold, Loop, Scatter, Shifted, depends_on
from pgnn_dsl.plan.plan import Plan
from pgnn_dsl.plan.steps import steps
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import TRUE, Apply, Branch, Compare, Extern, Logic, Position, Read
from pgnn_dsl.semantics.subscripts import Access, Atom, Index, Subscript
from pgnn_dsl.show.listing import Code, Listing, Names
from pgnn_dsl.show.ranges import Ranges, margins

Guard = Code | None  # Where a value will be used.
_REDUCERS = {"sum": "sum", "prod": "prod", "min": "amin", "max": "amax"}


class Function:
    """Every value has a batch dimension and one for each index in scope; `dims` is the most that it needs."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.out, self.dims = plan, Listing(), 1
        self.ranges = Ranges(self.out)

    def statements(self, names: Names) -> list[str]:
        plan, out = self.plan, self.out
        periodic = [axis for axis in plan.axes if plan.program.axes[axis].periodic]
        needed = [
            *map(self.ranges.size, periodic),
            *(self.ranges.fitted(out.call("range", "1"), limit) for limit in plan.fixed_points),
        ]
        checks = list(dict.fromkeys(out.call("data.require", each) for each in needed))
        scope = Scope(self, {}, {}).inside(plan.loops, is_outermost=True)
        keep = scope.tensor(plan.keep)
        guard = None if plan.keep == TRUE else keep
        residual, penalty = scope.tensor(plan.residual, guard), scope.tensor(plan.penalty, guard)
        for code, name in ((keep, "keep"), (residual, "residual"), (penalty, "penalty")):
            code.name = code.name or name
        return out.statements(
            checks, [out.sequence("[]", scope.indices.values()), residual, penalty, keep], names
        )


class Scope:
    def __init__(self, function: Function, indices: Mapping[Index, Code], shifts: Mapping[Atom, int]) -> None:
        self._function, self.indices, self._shifts = function, indices, shifts
        self._out, self._ranges, self._program = function.out, function.ranges, function.plan.program
        self._done: dict[tuple[Expr, Guard], Code] = {}

    def inside(self, loops: tuple[Loop, ...], is_outermost: bool = False) -> Scope:
        indices = dict(self.indices)
        for loop in loops:
            is_required = is_outermost or loop in self._function.plan.averaged
            may_be_empty = None if is_required else self._out.literal(True)
            dim, points = str(1 + len(indices)), self._ranges.of(loop)
            indices[loop.index] = self._out.call(
                "data.index", dim, points, name=loop.index.name, may_be_empty=may_be_empty
            )
        self._function.dims = max(self._function.dims, 1 + len(indices))
        return Scope(self._function, indices, self._shifts)

    def tensor(self, expr: Expr, guard: Guard = None) -> Code:
        return self._as_tensor(self._value(expr, guard))

    def _as_tensor(self, code: Code) -> Code:
        return self._out.call("data.constant", code) if code.is_literal else code

    def _value(self, expr: Expr, guard: Guard) -> Code:
        if expr.is_Number:
            is_small = expr.is_Integer and abs(expr) < 1 << 24
            return self._out.literal(
                int(expr) if is_small else expr.p / expr.q if expr.is_Rational else float(expr)
            )
        if (expr, guard) not in self._done:
            self._done[expr, guard] = self._print(expr, guard)
        return self._done[expr, guard]

    def _print(self, expr: Expr, guard: Guard) -> Code:
        out = self._out
        match expr:
            case Add() | Mul():
                first, rest = steps(expr)
                value = self._value(first, guard)
                for symbol, operand in rest:
                    right = self._value(operand, guard)
                    if (value.pieces, symbol) == (("-1",), "*"):
                        value = out.prefixed("-", self._as_tensor(right))
                    else:
                        value = out.binary(
                            self._as_tensor(value) if right.is_literal else value, symbol, right
                        )
                return value
            case Read(access):
                return self._guarded(self._read(access), guard)
            case Pow():
                return out.binary(self.tensor(expr.base, guard), "**", out.literal(int(expr.exp)))
            case Apply(name, args):
                return self._applied(name, [self.tensor(arg, guard) for arg in args])
            case Extern((name, by), args):
                supplied = out.subscripted(out.code("data.functions"), [out.literal(name)])
                arguments = [self._guarded(self.tensor(arg, guard), guard) for arg in args]
                return out.call("extern", supplied, *arguments, by=out.literal(by) if by else None)
            case Branch(_, (condition, then, otherwise)):
                holds = self.tensor(condition).hinted("holds")
                first = self.tensor(then, self._both(guard, holds))
                second = self._value(otherwise, self._both(guard, out.prefixed("~", holds)))
                return out.call("torch.where", holds, first, second)
            case Compare(symbol, (Position(subscript), right)) if right == 0:
                return out.binary(self._positions(subscript), symbol, out.literal(0))
            case Compare(symbol, (left, right)):
                return out.binary(self.tensor(left), symbol, self._value(right, None))
            case Logic("is" | "not" as word, (operand,)):
                return self.tensor(operand) if word == "is" else out.prefixed("~", self.tensor(operand))
            case Logic(word, ()):
                return out.call("data.constant", str(word == "and"), "torch.bool")
            case Logic(word, args):
                symbol = "&" if word == "and" else "|"
                return reduce(lambda left, right: out.binary(left, symbol, right), map(self.tensor, args))
            case Position(subscript):
                return out.suffixed(self._positions(subscript), ".to(data.dtype)")
            case Count(loops):
                lengths = [out.call("len", self._ranges.of(loop)).cheap() for loop in loops]
                return out.call(
                    "data.constant", reduce(lambda left, right: out.binary(left, "*", right), lengths)
                )
            case Shifted((index, by, _, _), (body,)):
                shifts = {**self._shifts, index: self._shifts.get(index, 0) + by}
                return Scope(self._function, self.indices, shifts).tensor(body, guard)
        return self._guarded(self._reduced(expr, guard), guard)

    def _applied(self, name: str, arguments: list[Code]) -> Code:
        call, function = self._out.call, f"torch.{BUILTINS[name].torch}"
        if name == "clamp":  # In one step, torch loses the gradient of equal bounds.
            return call("torch.clamp_max", call("torch.clamp_min", *arguments[:2]), arguments[2])
        return call("root", function, *arguments) if BUILTINS[name].is_root else call(function, *arguments)

    def _guarded(self, value: Code, guard: Guard) -> Code:
        if not guard or (value.pieces[0] == "guard(" and value.operands[-1] is guard):
            return value
        return self._out.call("guard", value, guard).hinted(value.hint)

    def _both(self, guard: Guard, condition: Guard) -> Guard:
        return (
            self._out.binary(guard, "&", condition).hinted("used")
            if guard and condition
            else guard or condition
        )

    def _read(self, access: Access) -> Code:
        out, name = self._out, self._out.literal(access.name)
        if access.name in self._program.params:
            return out.call("data.param", name, name=access.name)
        array = (
            out.call("diff", "data", name, *map(out.literal, access.by))
            if access.by
            else out.subscripted(out.code("data"), [name])
        )
        named = array if access.subscripts else out.suffixed(array, "[()]")
        named.name = "_".join((access.name, *access.by))
        if not access.subscripts:
            return named
        hint = " ".join([named.name, *map(self._in_words, access.subscripts)])
        return out.subscripted(array, list(map(self._subscript, access.subscripts))).hinted(hint)

    def _offset(self, subscript: Subscript) -> int:
        return subscript.offset + sum(self._shifts.get(atom, 0) * factor for atom, factor in subscript.terms)

    def _in_words(self, subscript: Subscript) -> str:
        offset = self._offset(subscript)
        names = " ".join(atom.name for atom, _ in subscript.terms if isinstance(atom, Index | Access))
        return f"{names} {'plus' if offset > 0 else 'minus'}{abs(offset)}" if offset else names

    def _subscript(self, subscript: Subscript) -> Code:
        """A tensor, or a plain integer if nothing in it varies."""
        varying = [
            (self._read(atom) if isinstance(atom, Access) else self.indices[atom], coefficient)
            for atom, coefficient in subscript.terms
            if isinstance(atom, Index | Access)
        ]
        sizes, offset = self._ranges.fixed(subscript.terms, self._offset(subscript))
        total, axis = self._ranges.plus(varying + sizes, offset), subscript.axis
        may_leave = offset or not stays_on_axis(subscript, self._program)
        wraps = axis and self._program.axes[axis].periodic and may_leave
        return self._out.binary(total, "%", self._ranges.size(axis)) if wraps else total

    def _positions(self, subscript: Subscript) -> Code:
        total = self._subscript(subscript)
        varies = subscript.indices or subscript.gathers
        return total if varies else self._out.call("data.constant", total, "torch.int64")

    def _reduced(self, expr: Fold | Scatter, guard: Guard) -> Code:
        out, (kind, loops, *scattered), (body, condition) = self._out, expr.label, expr.args
        inner = self.inside(loops)
        arguments: list[Code] = [out.sequence("[]", (inner.indices[loop.index] for loop in loops))]
        if scattered:
            key, at = scattered
            arguments += [inner._positions(key), self._positions(Subscript(None, at.terms, at.offset))]
            arguments.append(self._ranges.size(key.axis))
            needed = self._asked_for(expr, guard, arguments[1:])
        else:
            unused = [code for index, code in self.indices.items() if index not in depends_on(expr)]
            needed = out.call("anywhere", guard, *unused) if guard and unused else guard
        holds = None if condition == TRUE else inner.tensor(condition).hinted("holds")
        terms = inner.tensor(body, self._both(needed, holds))
        function, reducer = "scatter" if scattered else "fold", out.literal(_REDUCERS[kind])
        hint = " ".join([kind, "over", *(loop.index.name for loop in loops)])
        return out.call(function, reducer, terms, *arguments, where=holds).hinted(hint)

    def _asked_for(self, expr: Scatter, guard: Guard, arguments: list[Code]) -> Guard:
        key, at = expr.label[2:]
        used = frozenset().union(*map(depends_on, (*expr.args, Position(key))))
        whole = [loop.index for loop in self._function.plan.loops if margins(loop) == (0, 0)]
        if not guard and at.lone_atom in whole and at.lone_atom.axis == key.axis and at.lone_atom not in used:
            return None
        varying = [code for index, code in self.indices.items() if index in used]
        return self._out.call("is_asked_for", *arguments, guard or self.tensor(TRUE), *varying)
