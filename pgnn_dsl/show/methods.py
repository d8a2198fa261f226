"""A file in the words and formulas of a paper's methods section."""

from collections.abc import Mapping

from pgnn_dsl.plan.forms import Loop
from pgnn_dsl.plan.plan import make_plan
from pgnn_dsl.semantics.checker import check, elaborate
from pgnn_dsl.semantics.program import Constraint, Program
from pgnn_dsl.semantics.scope import Tables
from pgnn_dsl.show.formulas import Formulas, Level
from pgnn_dsl.show.glossary import Glossary
from pgnn_dsl.show.notation import Notation
from pgnn_dsl.show.ranges import margins
from pgnn_dsl.syntax import limits, nodes
from pgnn_dsl.syntax.bundle import Bundle


def methods(bundle: Bundle, notation: Notation, overrides: Mapping[str, float] | None = None) -> str:
    """Raises CheckError if the file has faults."""
    program, tables = check(bundle, overrides), elaborate(bundle, overrides)[0]
    with limits.deep_recursion():
        sections = Glossary(tables, notation, overrides or {}).sections()
        if program.constraints:
            sections |= Loss(program, tables, notation).sections()
    return "\n\n".join(notation.section(title, paragraphs) for title, paragraphs in sections.items()) + "\n"


class Loss:
    """Each constraint with its range and its term, and their total."""

    def __init__(self, program: Program, tables: Tables, notation: Notation) -> None:
        self._program, self._tables, self._as = program, tables, notation
        self._formulas = Formulas(tables, notation)
        self._residual = "r"
        while any(self._residual in names for names in (tables.namespace.values, tables.inputs, tables.axes)):
            self._residual += "'"

    def sections(self) -> dict[str, list[str]]:
        written = [each for each in self._tables.namespace.constraints if isinstance(each, nodes.Constraint)]
        pairs = zip(written, self._program.constraints, strict=True)
        return {
            "Constraints": [self._constraint(node, constraint) for node, constraint in pairs],
            "Total": [f"{self._total()}\n{self._as.sentence(self._conventions())}"],
        }

    def _math(self, formula: str) -> str:
        return self._as.form("inline", formula)

    def _term(self, constraint: Constraint) -> str:
        return self._as.form("label", self._as.sign("ℒ"), self._as.upright(constraint.name))

    def _constraint(self, node: nodes.Constraint, constraint: Constraint) -> str:
        write, relation = self._as, node.relation
        pieces, measure = self._formulas.pieces(relation), "the left side minus the right"
        if node.within:
            left, right = self._formulas.of(relation.operands[0], Level.SUM), relation.operands[1]
            difference = f"{left} {write.sign('-')} {self._formulas.of(right, Level.TERM)}"
            width = self._formulas.of(node.within, Level.SUM)
            pieces = [write.functions["abs"].format(difference), f"{write.sign('<=')} {width}"]
        elif len(relation.operators) == 2:
            measure = "the distance outside the bounds"
        elif relation.operators[0].startswith(">"):
            measure = "the right side minus the left"
        if unit := write.unit(constraint.unit):
            measure += f" in {self._math(unit)}"
        term = f"{self._term(constraint)} = {write.sign(constraint.reduce)} {self._penalty(constraint)}"
        closing = f"Its term is {self._math(term)}, where {self._math(self._residual)} is {measure}."
        name = self._math(write.upright(constraint.name))
        opening = f"The constraint {name} requires{self._range(node, constraint)} that"
        return "\n".join([write.sentence(opening), write.equation(pieces), write.sentence(closing)])

    def _range(self, node: nodes.Constraint, constraint: Constraint) -> str:
        plan = make_plan(self._program, constraint)
        bindings = {each.name.text: each for each in node.bindings}
        ranges = [self._loop(loop, bindings.get(loop.index.name)) for loop in plan.loops]
        clauses = [f"for {' and '.join(text for text, _ in ranges)}"] if ranges else []
        if plan.is_loose or not all(is_exact for _, is_exact in ranges):
            clauses.append("as far as every subscript lies on its axis")
        if node.where:
            clauses.append(f"wherever {self._math(self._formulas.of(node.where))}")
        return f", {', '.join(clauses)}," if clauses else ""

    def _loop(self, loop: Loop, binding: nodes.Binding | None) -> tuple[str, bool]:
        """Its range in words, and whether that takes its subscripts into account."""
        index, found = loop.index, margins(loop)
        has_step = binding and isinstance(binding.domain, nodes.Slice) and binding.domain.step
        if found and any(found) and not has_step:
            last = self._formulas.size(str(index.axis), found[1] + 1)
            return self._math(self._formulas.run(index.name, str(found[0]), last)), True
        text = self._math(self._formulas.binding(binding) if binding else self._as.name(index.name))
        return f"{'all ' * (found == (0, 0) and not has_step)}{text}", not loop.limits or found == (0, 0)

    def _penalty(self, constraint: Constraint) -> str:
        write, scaled = self._as, self._residual
        if constraint.scale != 1:
            scale = write.number(constraint.scale)
            scaled = f"{scaled} / {write.form('()', scale) if ' ' in scale else scale}"
        if constraint.is_equality and constraint.penalty == "squared":
            return write.power(scaled if constraint.scale == 1 else write.form("()", scaled), "2")
        violation = write.functions["abs" if constraint.is_equality else "relu"].format(scaled)
        if constraint.penalty == "huber":
            huber = write.form("label", write.upright("Huber"), write.number(constraint.huber_delta))
            return write.form("call", huber, violation)
        return write.power(violation, "2") if constraint.penalty == "squared" else violation

    def _total(self) -> str:
        write = self._as
        terms = [
            f"{write.number(each.weight)} {write.sign('*')} " * (each.weight != 1) + self._term(each)
            for each in self._program.constraints
            if each.weight
        ] or ["0"]
        return write.equation([f"{write.sign('ℒ')} = {terms[0]}", *(f"+ {term}" for term in terms[1:])])

    def _conventions(self) -> str:
        namespace, axes = self._tables.namespace, self._tables.axes
        statements = [*namespace.constraints, *namespace.values.values(), *namespace.functions.values()]
        written = [node for each in statements for node in _within(each)]
        variables = {
            getattr(node.arguments[1], "text", None)
            for node in written
            if isinstance(node, nodes.Call) and node.name.text == "diff" and len(node.arguments) > 1
        }
        spaced = [
            self._math(self._as.name(name)) for name in axes if name in variables and axes[name].has_positions
        ]
        reductions = {node.name.text for node in written if isinstance(node, nodes.Reduction)}
        notes = {
            "A term is taken over all samples and all the stated points.": True,
            "Indices count from 0, and keep every subscript on its axis.": axes,
            f"A derivative along {' or '.join(spaced)} is that of the parabola through three points.": spaced,
            "Integrals use the trapezoid rule.": "integral" in reductions,
        }
        return " ".join(note for note, applies in notes.items() if applies)


def _within(node: nodes.Node) -> list[nodes.Node]:
    found = [node]
    for each in found:
        found += each.children()
    return found
