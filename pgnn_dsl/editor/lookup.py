"""Finds the symbol under the cursor."""

import re

from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.editor.document import Document
from pgnn_dsl.editor.symbols import Symbol, Symbols, constraint_symbol
from pgnn_dsl.semantics.references import introduces
from pgnn_dsl.syntax import nodes
from pgnn_dsl.syntax.literals import canonical_name

NAME = r"[^\W\d][\w\u0300-\u036f]*"


def symbol_at(document: Document, offset: int) -> tuple[Span, Symbol] | None:
    """The word there, and what it stands for."""
    symbols = Symbols(document.tables)
    for statement in document.statements:
        if isinstance(statement, nodes.Use) and _covers(statement, offset):
            used = document.used_by(statement)
            return (
                (statement.span, Symbol("file", f"use {statement.span.text}", Span(used, 0, 0)))
                if used
                else None
            )
        if isinstance(statement, nodes.Broken) and _covers(statement, offset):
            return _by_spelling(statement.span, offset, symbols)
        if path := _path_to_name(statement, offset):
            found = _by_role(path, symbols, document)
            return (path[-1].span, found) if found else None
    return None


def _covers(node: nodes.Node, offset: int) -> bool:
    return node.span.start <= offset <= node.span.end


def _path_to_name(statement: nodes.Node, offset: int) -> list[nodes.Node] | None:
    # The variables of one `var` share their options, which lie outside each one's own span.
    paths = [[statement, child] for child in statement.children()]
    while paths:
        path = paths.pop()
        if _covers(path[-1], offset):
            if isinstance(path[-1], nodes.Name):
                return path
            paths += [[*path, child] for child in path[-1].children()]
    return None


def _by_role(path: list[nodes.Node], symbols: Symbols, document: Document) -> Symbol | None:
    parent, node = path[-2:]
    assert isinstance(node, nodes.Name)
    name, is_head = node.text, getattr(parent, "name", None) is node
    match parent:
        case nodes.Unit():
            return None
        case nodes.Option() if is_head:
            return None
        case nodes.Constraint() if is_head:
            return next((constraint_symbol(each) for each in document.constraints if each.name == name), None)
        case nodes.Call() | nodes.Reduction() | nodes.Function() if is_head:
            return symbols.function(name)
        case nodes.Binding() | nodes.Parameter() if is_head:
            return symbols.local(parent)
        case nodes.Axis() if is_head:
            return symbols.axis(name)
        case nodes.Declaration() if is_head:
            return symbols.value(name)
        case nodes.Var() | nodes.Binding():
            return symbols.axis(name)
        case nodes.Subscript(axis=axis) if axis is node:
            return symbols.axis(name)
    for local in (each for outer in reversed(path) for each in introduces(outer) if each.name.text == name):
        if not is_head or isinstance(local, nodes.Parameter):  # An index takes no subscripts.
            return symbols.local(local)
    return symbols.value(name) or symbols.axis(name)


def _by_spelling(statement: Span, offset: int, symbols: Symbols) -> tuple[Span, Symbol] | None:
    """For a statement that does not parse, as it does not while it is being typed."""
    text = statement.source.text
    for word in re.compile(f"#.*|({NAME})").finditer(text, statement.start, statement.end):
        if word[1] and word.start() <= offset <= word.end():
            name, is_called = canonical_name(word[1]), text.startswith("(", word.end())
            found = symbols.function(name) if is_called else symbols.value(name) or symbols.axis(name)
            return (Span(statement.source, *word.span()), found) if found else None
    return None
