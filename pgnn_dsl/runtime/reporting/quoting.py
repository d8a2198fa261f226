"""Finds the text in which a part of a constraint was written."""

from collections.abc import Callable
from functools import cache

from sympy import Expr

from pgnn_dsl.semantics.expressions import Condition, Position, Read, Reduce
from pgnn_dsl.semantics.program import Constraint


class Quotes:
    """A `def` or a reduction renames the indices of what was written, so parts are matched by their form."""

    def __init__(self, constraint: Constraint) -> None:
        self._forms = [_forms(keeps_offsets) for keeps_offsets in (True, False)]
        # The constraint's own text comes last, to win over that of definitions.
        places = sorted(
            constraint.places.items(),
            key=lambda each: (
                each[1].source is constraint.span.source
                and constraint.span.start <= each[1].start < constraint.span.end
            ),
        )
        self._places = [{form_of(part): place for part, place in places} for form_of in self._forms]

    def of(self, part: Expr) -> str | None:
        found = (places.get(form_of(part)) for form_of, places in zip(self._forms, self._places, strict=True))
        return next((place.text for place in found if place), None)


def _forms(keeps_offsets: bool) -> Callable[[Expr], int]:
    @cache
    def form_of(part: Expr) -> int:
        match part:
            case Read(access):
                offsets = [each.offset for each in access.subscripts if keeps_offsets]
                return hash((access.name, access.by, *map(str, offsets)))
            case Position() | Condition():
                return isinstance(part, Position)
            case Reduce((kind, _), (body, _)):
                return hash((kind, form_of(body)))
        return (
            hash((type(part), getattr(part, "label", None), *map(form_of, part.args)))
            if part.args
            else hash(str(part))
        )

    return form_of
