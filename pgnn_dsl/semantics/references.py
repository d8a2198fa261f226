"""Which names a statement refers to, leaving out its own arguments and indices."""

from collections.abc import Iterator, Mapping

from pgnn_dsl.syntax import nodes

Local = Mapping[str, nodes.Binding | nodes.Parameter]
Reference = nodes.Name | nodes.Indexed | nodes.Call


def references(statement: nodes.Node) -> Iterator[tuple[Reference, Local]]:
    """Each use of a value or a function, with the local names in force there."""
    stack: list[tuple[nodes.Node, Local]] = [(statement, {})]
    while stack:
        node, local = stack.pop()
        if isinstance(node, nodes.Call) or (isinstance(node, Reference) and name_of(node) not in local):
            yield node, local
        elif isinstance(node, nodes.Indexed) and isinstance(local[node.name.text], nodes.Binding):
            yield node, local  # An index takes no subscripts, so this is the value of the same name.
        if introduced := introduces(node):
            local = {**local, **{each.name.text: each for each in introduced}}
        stack += [(part, local) for part in reversed(operands(node))]


def name_of(reference: Reference) -> str:
    return reference.text if isinstance(reference, nodes.Name) else reference.name.text


def introduces(node: nodes.Node) -> tuple[nodes.Binding | nodes.Parameter, ...]:
    match node:
        case nodes.Reduction() | nodes.Constraint():
            return node.bindings
        case nodes.Definition():
            return node.indices
        case nodes.Function():
            return node.parameters
    return ()


def operands(node: nodes.Node) -> list[nodes.Node]:
    """The parts that are expressions, without the names of what is declared, called, bound or set."""
    match node:
        case nodes.Name() | nodes.Number() | nodes.Unit():
            return []
        case nodes.Call(name=nodes.Name(text="size" | "coord"), arguments=(nodes.Name(),)):
            return []
        case nodes.Option(name=nodes.Name(text="reduce" | "penalty")):
            return list(node.value.arguments) if isinstance(node.value, nodes.Call) else []
        case nodes.Subscript():
            return [node.value]
        case nodes.Binding():
            return [node.domain] if isinstance(node.domain, nodes.Slice) else []
        case nodes.Var():
            return list(node.options)
        case nodes.Axis():
            return [node.step] if node.step else []
    name = getattr(node, "name", None)
    return [
        child for child in node.children() if child is not name and not isinstance(child, nodes.Parameter)
    ]
