"""Collects the faults of a file, so that checking goes on after each."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Fault, Label
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.syntax import limits

Item = TypeVar("Item")
Result = TypeVar("Result")


class Abandoned(Exception):
    """A part of this construct has a fault that is already recorded, or cannot be judged alone."""


class TooManyFaults(Exception): ...


class Faults:
    def __init__(self) -> None:
        self.found: dict[tuple[Code, Span], Diagnostic] = {}
        self._excused: Code | None = None
        self.used_at: Span | None = None  # Where the definition being checked was called from.

    def add(self, diagnostic: Diagnostic) -> None:
        place = diagnostic.span
        if diagnostic.code is self._excused:
            return
        if len(self.found) == limits.ERRORS:
            message = f"stopped after {limits.ERRORS} errors"
            self.found[Code.LIMIT, place] = Diagnostic(Code.LIMIT, message, place, "fix these first")
            raise TooManyFaults
        if self.used_at:
            diagnostic = replace(diagnostic, labels=(*diagnostic.labels, Label(self.used_at, "used here")))
        self.found.setdefault((diagnostic.code, place), diagnostic)

    @contextmanager
    def recording(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self.add(fault.diagnostic)
        except Abandoned:
            pass

    @contextmanager
    def excusing(self, code: Code) -> Iterator[None]:
        outer, self._excused = self._excused, code
        try:
            with self.recording():
                yield
        finally:
            self._excused = outer

    def all(self, *checks: Callable[[], Any]) -> list[Any]:
        return self.each(lambda check: check(), checks)

    def each(self, check: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Checks all the items before it gives up on any."""
        results, failed = [], False
        for item in items:
            try:
                results.append(check(item))
            except Fault as fault:
                self.add(fault.diagnostic)
                failed = True
            except Abandoned:
                failed = True
        if failed:
            raise Abandoned
        return results

    @contextmanager
    def inside_definition(self, used_at: Span) -> Iterator[None]:
        outer = self.used_at
        self.used_at = outer or used_at
        try:
            yield
        except Fault as fault:
            self.add(fault.diagnostic)
            raise Abandoned from None
        finally:
            self.used_at = outer
