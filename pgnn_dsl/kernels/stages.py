"""One stage of a kernel, as a function that works on one sample, or on one vector of samples."""

from collections import ChainMap
from typing import NamedTuple

from llvmlite import ir

from pgnn_dsl.kernels.design import Design, Stage
from pgnn_dsl.kernels.gradients import Adjoint, backpropagate
from pgnn_dsl.kernels.lanes import DOUBLE, INT, VOID, Lanes, Value
from pgnn_dsl.kernels.memory import Memory, Spot
from pgnn_dsl.kernels.scopes import Scope
from pgnn_dsl.kernels.values import holds, value
from pgnn_dsl.semantics.expressions import TRUE
from pgnn_dsl.semantics.subscripts import Access


class Context(NamedTuple):
    """What a stage is told, beside where its arrays lie."""

    table: Value
    seeds: Value  # The gradient by each term's sum, in float64.
    wants_gradients: Value
    active: Value
    part: Value
    parts: Value


# Arrays by `(source, is_gradient)`, and the variables `("sum", term)` and `("count", term)`.
Pointers = dict[tuple, Value]


def run_stage(
    caller: Lanes, design: Design, stage: Stage, is_backward: bool, context: Context, pointers: Pointers
) -> None:
    """A function of its own is the way to tell the optimiser that no two arrays overlap."""
    arguments = [*context, *pointers.values()]
    kind = ir.FunctionType(VOID, [each.type for each in arguments])
    function = ir.Function(caller.module, kind, caller.module.get_unique_name("stage"))
    function.linkage = "internal"
    function.attributes.add("alwaysinline")
    for argument in function.args:
        if isinstance(argument.type, ir.PointerType):
            argument.add_attribute("noalias")
    caller.call(function, arguments)

    b = Lanes(function, caller.machine, caller.is_double)
    context = Context(*function.args[: len(context)])
    pointers = dict(zip(pointers, function.args[len(context) :], strict=True))
    memory = Memory(b, design, context.table, context.wants_gradients, pointers, dict(stage.edges))
    outermost = Scope(memory, Spot({}, active=context.active), ChainMap())
    with outermost.inside(
        stage.runs, None if design.across_samples else (context.part, context.parts)
    ) as scope:
        if stage.has_terms:
            _add_terms(stage, scope, context, pointers)
        else:
            (_backward if is_backward else _forward)(stage, scope)
    outermost.write_gradients()
    b.ret_void()


def _forward(stage: Stage, scope: Scope) -> None:
    b = scope.lanes
    for each in stage.statements:
        assert isinstance(each.target, Access)
        live = b.both(holds(each.condition, scope), scope.spot.active)
        scope.memory.add(each.target, b.gate(value(each.value, scope), live), scope.spot)


def _backward(stage: Stage, scope: Scope) -> None:
    b, seeds = scope.lanes, []
    for each in stage.statements:
        if isinstance(each.target, Access) and scope.memory.design.has_gradient(each.target):
            values = scope.memory.read(each.target, scope.spot, is_gradient=True)
            # An element that no instance used has no gradient, and may be NaN.
            live = b.both(b.both(holds(each.condition, scope), scope.spot.active), b.nonzero(values))
            seeds.append((each.value, Adjoint(values, live)))
    backpropagate(seeds, scope)


def _add_terms(stage: Stage, scope: Scope, context: Context, pointers: Pointers) -> None:
    b, seeds = scope.lanes, []
    for each in stage.statements:
        assert isinstance(each.target, int)
        live = b.both(holds(each.condition, scope), scope.spot.active)
        b.increase(pointers["sum", each.target], b.to(b.gate(value(each.value, scope), live), DOUBLE))
        if each.condition != TRUE:
            count = pointers["count", each.target]
            b.write(count, b.add(b.read(count, INT), b.intrinsic("ctpop", b.bits(live))))
        with b.goto_entry_block():
            seed = b.splat(b.to(b.read(b.at(context.seeds, INT(each.target), DOUBLE), DOUBLE), b.real))
        seeds.append((each.value, Adjoint(seed, b.both(live, b.nonzero(seed)))))  # An unused term may be NaN.
    with b.if_then(context.wants_gradients):
        scope.known = scope.known.new_child()
        backpropagate(seeds, scope)
        scope.write_gradients()
