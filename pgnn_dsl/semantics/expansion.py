"""Orders the definitions, and refuses recursion and runaway growth before anything is expanded."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.semantics.faults import Abandoned, Faults
from pgnn_dsl.semantics.namespace import Namespace
from pgnn_dsl.semantics.references import Reference, introduces, name_of, operands, references
from pgnn_dsl.syntax import limits, nodes

# By the argument that it is proportional to, or deepens; the key None holds the definition's own part.
Measure = dict[str | None, int]
_STENCIL_COPIES = 4  # A stencil is written as two differences.


@dataclass(frozen=True)
class _Growth:
    size: Measure
    depth: Measure


_LEAF = _Growth({None: 1}, {None: 1})


class Expansion:
    """`order` has each sound definition after those it uses. The others are in `refused`."""

    def __init__(self, namespace: Namespace, faults: Faults) -> None:
        self._namespace = namespace
        self._growth: dict[nodes.Node, _Growth] = {}
        self.refused: set[nodes.Node] = set()
        self.order: list[nodes.Declaration] = []
        for declaration in self._sorted(faults):
            self.refused.add(declaration)
            with faults.recording():
                self._growth[declaration] = self._checked(declaration)
                self.refused.remove(declaration)
                self.order.append(declaration)

    def size(self, statement: nodes.Node) -> int:
        """Its parts, once written out."""
        return sum((self._growth.get(statement) or self._checked(statement)).size.values())

    def _checked(self, statement: nodes.Node) -> _Growth:
        growth = self._measure(statement, {})
        place = statement.name.span if isinstance(statement, nodes.Declaration) else statement.span
        if sum(growth.size.values()) > limits.EXPANDED_NODES:
            excess = f"has more than {limits.EXPANDED_NODES:,} parts"
        elif max(growth.depth.values()) > limits.EXPANDED_DEPTH:
            excess = f"is more than {limits.EXPANDED_DEPTH} levels deep"
        else:
            return growth
        hint = "state repeated work once, with `over` or a reduction"
        raise Fault(Code.LIMIT, f"with its definitions written out, this {excess}", place, hint)

    def _target(self, reference: Reference) -> nodes.Declaration | None:
        target = self._namespace.target(reference)
        return None if isinstance(target, nodes.Var | nodes.Param) else target

    def _sorted(self, faults: Faults) -> list[nodes.Declaration]:
        uses = {
            declaration: [target for use, _ in references(declaration) if (target := self._target(use))]
            for declaration in (*self._namespace.values.values(), *self._namespace.functions.values())
            if isinstance(declaration, nodes.Const | nodes.Definition | nodes.Function)
        }
        while True:
            try:
                return [each for each in TopologicalSorter(uses).static_order() if each not in self.refused]
            except CycleError as error:
                cycle = error.args[1][::-1]
                path = " → ".join(each.name.text for each in cycle[:8])
                message = f"`{cycle[0].name.text}` is defined in terms of itself: {path}"
                hint = "state a recurrence as a constraint: `x[t+1] = f(x[t]) over t`"
                faults.add(Fault(Code.RECURSION, message, cycle[0].name.span, hint).diagnostic)
                self.refused.update(cycle)
                uses.update({each: [] for each in cycle})

    def _measure(self, node: nodes.Node, local: dict[str, nodes.Node]) -> _Growth:
        if introduced := introduces(node):
            local = local | {each.name.text: each for each in introduced}
        inner = [self._measure(part, local) for part in operands(node)]
        if isinstance(node, nodes.Name | nodes.Indexed) and name_of(node) in local:
            if isinstance(local[name_of(node)], nodes.Parameter):
                inner.append(_Growth({name_of(node): 1}, {name_of(node): 0}))
            elif isinstance(node, nodes.Name):
                return _LEAF
        if isinstance(node, nodes.Name | nodes.Indexed | nodes.Call):
            is_argument = isinstance(local.get(name_of(node)), nodes.Parameter)
            target = None if is_argument and not isinstance(node, nodes.Call) else self._target(node)
            if target in self.refused:
                raise Abandoned
            if isinstance(target, nodes.Function) and target.body:
                return _called(self._growth[target], target, inner)
            if isinstance(target, nodes.Definition):
                inner.append(self._growth[target])
        copies = 1
        if isinstance(node, nodes.Call | nodes.Reduction) and node.name.text in ("diff", "integral"):
            copies = _STENCIL_COPIES if isinstance(node, nodes.Call) else 2 ** len(node.bindings)
        is_alias = isinstance(node, nodes.Definition) and isinstance(node.body, nodes.Name)
        levels = 0 if isinstance(node, nodes.Name | nodes.Declaration) and not is_alias else 1
        return _joined([(_LEAF, 1, 0), *((growth, copies, levels) for growth in inner)])


def _called(body: _Growth, function: nodes.Function, arguments: list[_Growth]) -> _Growth:
    own = _Growth({None: body.size[None]}, {None: body.depth[None]})
    names = [parameter.name.text for parameter in function.parameters]
    passed = [
        (argument, body.size.get(name, 1), body.depth.get(name, 0))
        for name, argument in zip(names, arguments, strict=False)
    ]
    return _joined([(own, 1, 1), *passed])


def _joined(parts: list[tuple[_Growth, int, int]]) -> _Growth:
    """Of parts that each occur some number of times, some levels down."""
    size: Measure = {}
    depth: Measure = {}
    for growth, copies, levels in parts:
        for key, count in growth.size.items():
            size[key] = min(size.get(key, 0) + copies * count, limits.EXPANDED_NODES + 1)
        for key, below in growth.depth.items():
            depth[key] = max(depth.get(key, 0), below + levels)
    return _Growth(size, depth)
