"""Every request, at many places in files that are half typed."""

import random

from lsprotocol.types import Position
from pygls.workspace import PositionCodec

from pgnn_dsl.editor.completion import completions
from pgnn_dsl.editor.document import Document
from pgnn_dsl.editor.lookup import symbol_at
from pgnn_dsl.syntax.files import library


def test_answers_stay_inside_a_file_with_a_piece_cut_out():
    draws = random.Random(0)
    for path in library().values():
        text = path.read_text(encoding="utf-8")
        cut = draws.randrange(len(text))
        text = text[:cut] + text[cut + draws.randrange(30) :]
        document, lines = Document(path.as_uri(), text, PositionCodec()), text.split("\n")
        for found in document.diagnostics():
            assert found.range.end.character <= len(lines[found.range.end.line])
        for _ in range(8):
            offset = document.offset(Position(draws.randrange(len(lines) + 1), draws.randrange(60)))
            assert all(item.label for item in completions(document, offset))
            if found := symbol_at(document, offset):
                assert found[0].start <= offset <= found[0].end <= len(text)
