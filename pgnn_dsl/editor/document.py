"""One version of an open file: what the checker makes of it, and its places as the editor counts them."""

import re
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Fault
from pgnn_dsl.diagnostics.source import Source, Span
from pgnn_dsl.lint.review import review
from pgnn_dsl.semantics.checker import elaborate
from pgnn_dsl.semantics.program import Constraint
from pgnn_dsl.semantics.scope import Tables
from pgnn_dsl.syntax import nodes
from pgnn_dsl.syntax.bundle import Bundle
from pgnn_dsl.syntax.files import check_size
from pgnn_dsl.syntax.parser import parse


class Document:
    def __init__(self, uri: str, text: str, codec: PositionCodec) -> None:
        self.uri, self.text, self._codec = uri, text, codec
        path = Path(found) if uri.startswith("file:") and (found := to_fs_path(uri)) else None
        self._too_large: list[Diagnostic] = []
        try:
            check_size(len(text.encode(errors="replace")), Span(Source(""), 0, 0))
        except Fault as fault:
            self._too_large, text = [fault.diagnostic], ""
        self.source = Source(text, str(path or uri), path and path.resolve())
        self.bundle = Bundle(self.source)
        # To an editor a form feed ends no line, and a byte-order mark takes a column.
        self._shown = re.sub("\r\n?", "\n", text)
        self._skipped = len(self._shown) - len(self.source.text)

    @cached_property
    def statements(self) -> list[nodes.Node]:
        return parse(self.source)[0]

    @cached_property
    def _checked(self) -> tuple[Tables, tuple[Constraint, ...]]:
        return elaborate(self.bundle)

    @property
    def tables(self) -> Tables:
        """All that has no fault of its own."""
        return self._checked[0]

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        return self._checked[1]

    def offset(self, position: types.Position) -> int:
        lines = self._shown.split("\n", position.line + 1)
        if position.line >= len(lines):
            return len(self.source.text)
        line = lines[position.line]
        within = types.Position(0, min(position.character, self._codec.client_num_units(line)))
        column = self._codec.position_from_client_units([line], within).character
        return max(0, sum(map(len, lines[: position.line])) + position.line + column - self._skipped)

    def location(self, span: Span) -> types.Location:
        source = span.source
        is_own = source is self.source
        text, skipped = (self._shown, self._skipped) if is_own else (source.text, 0)
        ends = (self._position(text, offset + skipped) for offset in (span.start, span.end))
        uri = self.uri if is_own else (source.path or Path(source.name).resolve()).as_uri()
        return types.Location(uri, types.Range(*ends))

    def _position(self, text: str, offset: int) -> types.Position:
        before = text[text.rfind("\n", 0, offset) + 1 : offset]
        return types.Position(text.count("\n", 0, offset), self._codec.client_num_units(before))

    def used_by(self, use: nodes.Use) -> Source | None:
        try:
            return self.bundle.follow(use)
        except Fault:
            return None

    def diagnostics(self) -> list[types.Diagnostic]:
        return [self._converted(each) for each in self._too_large or review(self.source).diagnostics]

    def _converted(self, found: Diagnostic) -> types.Diagnostic:
        spans = [found.span, *(label.span for label in found.labels)]
        place = next((span for span in spans if span.source is self.source), None) or self._use_of(found.file)
        is_elsewhere = found.span.source is not self.source and not self._too_large
        related = [(found.span, found.message)] * is_elsewhere + [
            (each.span, each.text) for each in found.labels
        ]
        return types.Diagnostic(
            self.location(place).range,
            f"{f'in {found.span}: ' * is_elsewhere}{found.message}\nhint: {found.hint}",
            types.DiagnosticSeverity[found.severity.title()],
            code=str(found.code),
            source="pgnn-dsl",
            related_information=[
                types.DiagnosticRelatedInformation(self.location(span), text) for span, text in related
            ],
        )

    def _use_of(self, file: str) -> Span:
        """The `use` through which a file is reached. Files are gathered depth first."""
        uses = [each for each in self.statements if isinstance(each, nodes.Use)]
        direct = {self.used_by(use): use.span for use in reversed(uses)}
        place = uses[0].span if uses else Span(self.source, 0, 0)
        for source in self.tables.namespace.sources:
            place = direct.get(source, place)
            if source.name == file:
                return place
        return direct.get(None, place)
