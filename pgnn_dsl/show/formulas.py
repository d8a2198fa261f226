"""A syntax tree as a formula, so that definitions and constants keep their names."""

from collections.abc import Sequence
from enum import IntEnum

from pgnn_dsl.semantics.scope import Tables
from pgnn_dsl.semantics.unit_names import resolve_unit
from pgnn_dsl.show.notation import Notation
from pgnn_dsl.syntax import nodes


class Level(IntEnum):
    """How tightly a formula holds together."""

    CHOICE = 0
    OR = 1
    AND = 2
    NOT = 3
    RELATION = 4
    SUM = 5
    NEGATIVE = 6
    TERM = 7  # Would seem to take in a factor after it, as Σ and a unit do.
    PRODUCT = 8
    POWER = 9
    ATOM = 10


Written = tuple[str, Level]


class Formulas:
    def __init__(self, tables: Tables, notation: Notation) -> None:
        self._tables, self._as = tables, notation

    def of(self, node: nodes.Node, needed: Level = Level.CHOICE) -> str:
        return self._bracketed(self._write(node), needed)

    def pieces(self, node: nodes.Node, needed: Level = Level.CHOICE) -> list[str]:
        """The formula, cut where a line may break."""
        if not isinstance(node, nodes.Sum | nodes.Comparison):
            return [self.of(node, needed)]
        is_sum = isinstance(node, nodes.Sum)
        if needed > (Level.SUM if is_sum else Level.RELATION):
            return [self.of(node, needed)]
        found = self.pieces(node.operands[0], Level.SUM)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            first, *rest = self.pieces(operand, Level.TERM if is_sum else Level.SUM)
            found += [f"{self._as.sign(operator)} {first}", *rest]
        return found

    def size(self, axis: str, less: int = 0) -> str:
        length = self._as.form("label", "n", self._as.name(axis))
        return f"{length} {self._as.sign('-')} {less}" if less else length

    def run(self, index: str, first: str, last: str) -> str:
        return f"{self._as.name(index)} = {first}, {self._as.sign('…')}, {last}"

    def binding(self, node: nodes.Binding) -> str:
        name, domain = self._as.name(node.name.text), node.domain
        if not isinstance(domain, nodes.Slice):
            return f"{name} {self._as.sign('∈')} {self.of(domain)}" if domain else name
        first, stop = self._whole(domain.start, 0), self._whole(domain.stop, 0)
        if domain.step or first is None or stop is None:
            parts = [part and self.of(part) for part in (domain.start, domain.stop, domain.step)]
            return f"{name} {self._as.sign('∈')} [{':'.join(part or '' for part in parts).removesuffix(':')}]"
        is_axis = node.name.text in self._tables.axes
        ends = (
            self.size(node.name.text, -end) if is_axis and end < 0 else self._as.number(end)
            for end in (first, stop - 1)
        )
        return self.run(node.name.text, *ends)

    def _whole(self, node: nodes.Node | None, default: int) -> int | None:
        match node:
            case nodes.Number():
                return int(node.value)
            case nodes.Negative(operand=nodes.Number() as number):
                return -int(number.value)
            case nodes.Name() if node.text in self._tables.constants:
                return int(self._tables.constants[node.text].expr)
        return None if node else default

    def _bracketed(self, written: Written, needed: Level) -> str:
        return written[0] if written[1] >= needed else self._as.form("()", written[0])

    def _all(self, operands: Sequence[nodes.Node]) -> str:
        return ", ".join(self.of(each, Level.OR) for each in operands)

    def _write(self, node: nodes.Node) -> Written:
        write = self._as
        match node:
            case nodes.Name():
                return write.name(node.text), Level.ATOM
            case nodes.Number():
                text = write.quantity(node.value, resolve_unit(node.unit) if node.unit else None)
                is_plain = text.replace(".", "").isdecimal()
                return text, Level.NEGATIVE if node.value < 0 else Level.ATOM if is_plain else Level.TERM
            case nodes.Indexed():
                return write.form("subscript", self.of(node.name), self._all(node.subscripts)), Level.ATOM
            case nodes.Subscript():
                return f"{self.of(node.axis) + '=' if node.axis else ''}{self.of(node.value)}", Level.ATOM
            case nodes.Negative():
                return write.sign("-") + self.of(node.operand, Level.TERM), Level.NEGATIVE
            case nodes.Sum() | nodes.Comparison():
                return " ".join(self.pieces(node)), Level.SUM if isinstance(
                    node, nodes.Sum
                ) else Level.RELATION
            case nodes.Product():
                return self._product(node)
            case nodes.Power():
                return self._power(node.base, node.exponent)
            case nodes.Logic(operator="not"):
                return f"{write.sign('not')} {self.of(node.operands[0], Level.SUM)}", Level.NOT
            case nodes.Logic():
                joined = f" {write.sign(node.operator)} ".join(
                    self.of(each, Level.NOT) for each in node.operands
                )
                return joined, Level.AND if node.operator == "and" else Level.OR
            case nodes.Conditional():
                sides = (
                    self.of(node.then, Level.OR),
                    self.of(node.condition, Level.OR),
                    self.of(node.otherwise),
                )
                return write.form("if", *sides), Level.CHOICE
            case nodes.Reduction():
                return self._reduction(node), Level.TERM
        assert isinstance(node, nodes.Call)
        return self._call(node)

    def _product(self, node: nodes.Product) -> Written:
        write, product = self._as, self._write(node.operands[0])
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            if operator == "/" and write.stacks_fractions:
                product = write.form("/", product[0], self.of(operand)), Level.PRODUCT
                continue
            # −a · b needs no brackets, unless a would take in b.
            is_signed = product[1] == Level.NEGATIVE and self._is_signed_factor(node.operands[0])
            left = product[0] if is_signed else self._bracketed(product, Level.PRODUCT)
            right = self.of(operand, Level.PRODUCT if write.stacks_fractions else Level.POWER)
            product = f"{left} {write.sign(operator)} {right}", Level.NEGATIVE if is_signed else Level.PRODUCT
        return product

    def _is_signed_factor(self, node: nodes.Node) -> bool:
        if isinstance(node, nodes.Negative):
            return not isinstance(node.operand, nodes.Reduction | nodes.Number)
        return isinstance(node, nodes.Number) and not node.unit

    def _power(self, base: nodes.Node, exponent: nodes.Node) -> Written:
        text, level = self._write(exponent)
        return self._as.power(self.of(base, Level.ATOM), text, level == Level.ATOM), Level.POWER

    def _reduction(self, node: nodes.Reduction) -> str:
        write, domain = self._as, "; ".join(map(self.binding, node.bindings))
        domain += f": {self.of(node.where)}" if node.where else ""
        body = self.of(node.body, Level.TERM)
        if node.name.text != "integral":
            return write.form("reduction", write.sign(node.name.text), domain, body)
        names = [each.domain if isinstance(each.domain, nodes.Name) else each.name for each in node.bindings]
        variables = [self._tables.axes[name.text].coordinate or name.text for name in names]
        along = [write.form("()", write.name(each)) if each[1:] else write.name(each) for each in variables]
        differentials = write.sign(" ").join(write.form("differential", each) for each in along)
        return write.form("integral", domain, body, differentials)

    def _call(self, node: nodes.Call) -> Written:
        write, name = self._as, node.name.text
        if name in self._tables.namespace.functions:
            return write.form("call", write.name(name), self._all(node.arguments)), Level.ATOM
        match name, node.arguments:
            case "diff", (operand, variable, *order):
                text, level = self._write(operand)
                times = self.of(order[0]) if order else None
                slope = write.derivative(text, level == Level.ATOM, self.of(variable), times)
                return slope, Level.PRODUCT if write.stacks_fractions and level == Level.ATOM else Level.TERM
            case "to", (operand, nodes.Unit() as unit):
                return write.form("to", self.of(operand), write.unit(resolve_unit(unit)) or "1"), Level.ATOM
            case "size", (nodes.Name() as axis,):
                return self.size(axis.text), Level.ATOM
            case "pow", (base, exponent):
                return self._power(base, exponent)
        if name in write.functions:
            return write.functions[name].format(self._all(node.arguments)), Level.ATOM
        return write.form("call", write.upright(name), self._all(node.arguments)), Level.ATOM
