"""Indices, and the integer-linear subscripts made of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Index:
    """Runs over `window` of an axis, taken as a Python slice, or over a plain range if it has no axis.

    `serial` keeps indices of one name apart. It is 0 for an axis left elementwise and positive for an index
    of a constraint or of a binder still being checked. A reduction's own indices get minus its height above
    the innermost reduction, so that equal reductions compare equal and none captures another's index.
    """

    name: str
    axis: str | None
    window: tuple[int | None, int | None] = (None, None)
    serial: int = 0

    @classmethod
    def elementwise(cls, axis: str) -> Index:
        return cls(axis, axis)

    @property
    def is_free(self) -> bool:
        return self.serial >= 0

    @property
    def depth(self) -> tuple[int, int]:
        """Sorts outer indices before inner ones."""
        return (not self.is_free, self.serial)


@dataclass(frozen=True)
class Size:
    axis: str


@dataclass(frozen=True)
class Point:
    """A fixed point of an axis, counted from the end if negative."""

    axis: str
    position: int


@dataclass(frozen=True)
class Access:
    """One element of an input, or of its derivative with respect to the inputs in `by`."""

    name: str
    subscripts: tuple[Subscript, ...] = ()
    by: tuple[str, ...] = ()

    def substitute(self, replacements: Mapping[Index, Subscript]) -> Access:
        return Access(self.name, tuple(each.substitute(replacements) for each in self.subscripts), self.by)

    def walk(self) -> Iterator[Subscript]:
        for subscript in self.subscripts:
            yield from subscript.walk()


Atom = Index | Size | Point | Access


@dataclass(frozen=True)
class Subscript:
    """Σ coefficient × atom + offset: a point of `axis`, or a plain integer if there is none."""

    axis: str | None
    terms: tuple[tuple[Atom, int], ...] = ()
    offset: int = 0

    @classmethod
    def of(cls, index: Index, offset: int = 0) -> Subscript:
        return cls(index.axis, ((index, 1),), offset)

    @classmethod
    def combine(cls, axis: str | None, parts: Iterable[tuple[Subscript, int]]) -> Subscript:
        """Σ factor × part."""
        terms: dict[Atom, int] = {}
        offset = 0
        for part, factor in parts:
            offset += factor * part.offset
            for atom, coefficient in part.terms:
                terms[atom] = terms.get(atom, 0) + factor * coefficient
        return cls(axis, tuple(term for term in terms.items() if term[1]), offset)

    @property
    def indices(self) -> list[Index]:
        """Those that stand in it directly, not inside an index input."""
        return [atom for atom, _ in self.terms if isinstance(atom, Index)]

    @property
    def gathers(self) -> list[Access]:
        return [atom for atom, _ in self.terms if isinstance(atom, Access)]

    @property
    def lone_atom(self) -> Atom | None:
        """The atom, if the subscript is nothing else."""
        is_lone = len(self.terms) == 1 and self.terms[0][1] == 1 and not self.offset
        return self.terms[0][0] if is_lone else None

    def substitute(self, replacements: Mapping[Index, Subscript]) -> Subscript:
        parts = [(Subscript(None, (), self.offset), 1)]
        for atom, coefficient in self.terms:
            if isinstance(atom, Index) and atom in replacements:
                parts.append((replacements[atom], coefficient))
            else:
                kept = atom.substitute(replacements) if isinstance(atom, Access) else atom
                parts.append((Subscript(None, ((kept, 1),)), coefficient))
        return Subscript.combine(self.axis, parts)

    def walk(self) -> Iterator[Subscript]:
        """Itself and the subscripts of the index inputs inside it."""
        yield self
        for gather in self.gathers:
            yield from gather.walk()
