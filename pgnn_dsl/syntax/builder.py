"""Turns Lark's tree of one statement into nodes. Each method is the grammar rule of the same name."""

from fractions import Fraction
from typing import Any

from lark import Token, Tree

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.syntax import limits, nodes
from pgnn_dsl.syntax.literals import canonical_name, read_name, read_number, read_operator
from pgnn_dsl.syntax.nodes import Name, Node, Option, Unit
from pgnn_dsl.syntax.statements import nesting_fault

# These nest without brackets, which were counted before parsing.
_NESTS = {"signed", "inversion", "power", "conditional"}


class Builder:
    def __init__(self, statement: Span) -> None:
        self._statement = statement

    def build(self, tree: Tree, depth: int = 0) -> Any:
        span = self._span(tree.meta.start_pos, tree.meta.end_pos)
        depth += tree.data in _NESTS
        if depth > limits.NESTING:
            raise nesting_fault(span)
        parts = [self.build(part, depth) if isinstance(part, Tree) else part for part in tree.children]
        return getattr(self, tree.data)(span, *parts)

    def _span(self, start: int, end: int) -> Span:
        offset = self._statement.start
        return Span(self._statement.source, offset + start, offset + end)

    def _items(self, span: Span, *items: Node) -> tuple[Node, ...]:
        return items

    def _indices(self, span: Span, *items: Node) -> tuple[Node, ...]:
        if len(items) > limits.INDICES:
            raise Fault(Code.LIMIT, f"more than {limits.INDICES} axes or indices", span, "merge some")
        return items

    options = parameters = _items
    bindings = names = _indices
    option, binding, slice, subscript = nodes.Option, nodes.Binding, nodes.Slice, nodes.Subscript
    const, parameter, conditional = nodes.Const, nodes.Parameter, nodes.Conditional
    indexed_definition, function, reduction = nodes.Definition, nodes.Function, nodes.Reduction

    # Statements

    def axis(self, span: Span, name: Name, *parts: Any) -> nodes.Axis:
        spacing = next((part for part in parts if isinstance(part, tuple)), (None, None))
        return nodes.Axis(span, name, any(isinstance(part, Token) for part in parts), *spacing)

    def at(self, span: Span, coordinate: Name) -> tuple[Name, None]:
        return coordinate, None

    def step(self, span: Span, step: Node) -> tuple[None, Node]:
        return None, step

    def var(self, span: Span, *parts: Any) -> list[nodes.Var]:
        *variables, kind, options = parts
        is_bool = isinstance(kind, Unit) and kind.span.text == "bool"
        unit = kind if isinstance(kind, Unit) and not is_bool else None
        points_of = kind if isinstance(kind, Name) else None
        return [
            nodes.Var(span, name, axes, unit, is_bool, points_of, options or ()) for name, axes in variables
        ]

    def variable(self, span: Span, name: Name, axes: tuple[Name, ...] | None) -> tuple[Name, tuple]:
        return name, axes or ()

    def index_type(self, span: Span, axis: Name) -> Name:
        return axis

    def param(
        self, span: Span, name: Name, unit: Unit | None, value: Node, options: tuple[Option, ...] | None
    ) -> nodes.Param:
        return nodes.Param(span, name, unit, value, options or ())

    def named_definition(self, span: Span, name: Name, body: Node) -> nodes.Definition:
        return nodes.Definition(span, name, (), body)

    def extern(self, span: Span, name: Name, parameters: tuple, unit: Unit | None) -> nodes.Function:
        return nodes.Function(span, name, parameters, unit, None)

    def use(self, span: Span, target: Name | nodes.Use) -> nodes.Use:
        return nodes.Use(target.span, target.text, is_path=False) if isinstance(target, Name) else target

    def path(self, span: Span, quoted: Token) -> nodes.Use:
        return nodes.Use(span, quoted[1:-1].replace("\\", "/"), is_path=True)

    def constraint(self, span: Span, *parts: Any) -> nodes.Constraint:
        name, relation, within, bindings, where, options = parts
        return nodes.Constraint(span, name, relation, within, bindings or (), where, options or ())

    # Expressions

    def name(self, span: Span, token: Token) -> Name:
        return Name(span, read_name(str(token), span))

    def number(self, span: Span, digits: Token, unit: Unit | None = None) -> nodes.Number:
        return nodes.Number(span, read_number(digits, span), unit)

    superscript = number

    def power(self, span: Span, base: Node, exponent: Node) -> Node:
        # In `5.67 × 10⁻⁸ [W]` the number before the unit is the whole power of ten.
        is_ten = isinstance(base, nodes.Number) and base.value == 10 and not base.unit
        if (
            is_ten
            and isinstance(exponent, nodes.Number)
            and exponent.unit
            and exponent.value.denominator == 1
        ):
            return nodes.Number(span, read_number(f"1e{exponent.value}", span), exponent.unit)
        return nodes.Power(span, base, exponent)

    def signed(self, span: Span, sign: Token, operand: Node) -> Node:
        if sign.type == "PLUS":
            return operand
        # The unit takes the sign with it: -5 [degC] is a temperature, not the opposite of one.
        if isinstance(operand, nodes.Number):
            return nodes.Number(span, -operand.value, operand.unit)
        return nodes.Negative(span, operand)

    def indexed(self, span: Span, name: Name, *subscripts: nodes.Subscript) -> nodes.Indexed:
        return nodes.Indexed(span, name, subscripts)

    def call(self, span: Span, name: Name, *arguments: Node) -> nodes.Call:
        return nodes.Call(span, name, arguments)

    def sum(self, span: Span, *parts: Any) -> nodes.Sum:
        return nodes.Sum(span, *_operands_and_operators(parts))

    def product(self, span: Span, *parts: Any) -> nodes.Product:
        return nodes.Product(span, *_operands_and_operators(parts))

    def comparison(self, span: Span, *parts: Any) -> nodes.Comparison:
        return nodes.Comparison(span, *_operands_and_operators(parts))

    relation = comparison

    def comparator(self, span: Span, token: Token) -> str:
        return token

    def disjunction(self, span: Span, *operands: Node) -> nodes.Logic:
        return nodes.Logic(span, "or", operands)

    def conjunction(self, span: Span, *operands: Node) -> nodes.Logic:
        return nodes.Logic(span, "and", operands)

    def inversion(self, span: Span, operand: Node) -> nodes.Logic:
        return nodes.Logic(span, "not", (operand,))

    # Units

    def unit(self, span: Span, *parts: Unit | Token) -> Unit:
        factors: list[tuple[Name | Fraction, Fraction]] = []
        previous, operator, has_divided = None, "", False
        for part in parts:
            if isinstance(part, Token):
                operator = "/" if part.type in ("DIVIDE", "PER") else "*"
                continue
            if has_divided and operator != "/":
                raise _two_readings(span, "put the whole denominator in brackets, as in `J/(kg K)`")
            if previous and _may_be_exponent(previous, operator, part):
                raise _two_readings(span, "write an exponent as in `m^2` or `m^(1/3)`, and a factor first")
            factors += [(base, -power if operator == "/" else power) for base, power in part.factors]
            previous, operator, has_divided = part, "", operator == "/"
        return Unit(span, tuple(factors))

    def no_unit(self, span: Span, dash: Token) -> Unit:
        return Unit(span, ())

    def unit_power(self, span: Span, unit: Unit, exponent: Fraction | None) -> Unit:
        if exponent is None:
            return unit
        factors = tuple((base, power * exponent) for base, power in unit.factors)
        if any(abs(power) > limits.EXPONENT for _, power in factors):
            raise Fault(Code.LIMIT, f"the exponent is past {limits.EXPONENT}", span, "check the unit")
        return Unit(span, factors)

    def unit_name(self, span: Span, token: Token) -> Unit:
        return Unit(span, ((Name(span, canonical_name(str(token))), Fraction(1)),))

    def scale_name(self, span: Span, token: Token) -> Unit:
        delta = "delta_" if token.startswith(("delta_", "Δ")) else ""
        scale = next(letter for letter in "CFK" if letter in token.upper())
        return Unit(span, ((Name(span, f"{delta}deg{scale}"), Fraction(1)),))

    def percent_by(self, span: Span, _: Token) -> Unit:
        return Unit(span, ((Name(span, "%"), Fraction(1)),))

    def unit_factor(self, span: Span, digits: Token) -> Unit:
        factor = read_number(digits, span)
        if not factor:
            raise Fault(Code.UNKNOWN_UNIT, "a unit cannot be 0", span, "a pure number has the unit `1`")
        return Unit(span, ((factor, Fraction(1)),))

    def unit_exponent(self, span: Span, *tokens: Token) -> Fraction:
        numbers = [read_number(token, span) for token in tokens if token.type not in _EXPONENT_OPERATORS]
        numerator, denominator = [*numbers, Fraction(1)][:2]
        if not denominator:
            raise Fault(Code.BAD_CONSTANT, "the exponent divides by zero", span, "check the unit")
        return (-numerator if tokens[0].type == "MINUS" else numerator) / denominator


_EXPONENT_OPERATORS = {"PLUS", "MINUS", "DIVIDE"}


def _two_readings(unit: Span, hint: str) -> Fault:
    return Fault(Code.AMBIGUOUS_UNIT, f"`{unit.text}` can be read in two ways", unit, hint)


def _may_be_exponent(previous: Unit, operator: str, part: Unit) -> bool:
    """As the last number is in `m 2` and in `m^1/3`."""
    if not part.span.text[0].isdigit():
        return False
    return not operator or (operator == "/" and any(mark in previous.span.text for mark in "^*"))


def _operands_and_operators(parts: tuple) -> tuple[tuple[Node, ...], tuple[str, ...]]:
    return parts[::2], tuple(map(read_operator, parts[1::2]))
