"""`pgnn-dsl lsp` in a process of its own, driven by pygls's client over standard input and output."""

import asyncio
import sys
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from pgnn_dsl.cli.main import main

LAKE = """use water
axis d at depth
var depth[d]: m
var T[t, d]: degC with min=-2  # daily *mean*
const top = 2 [m] * 2
def heat[t] = integral(rho(T) over d)
def twice(T) = 2 * T
stable: rho(T[d]) <= rho(T[d+1]) over d where depth > top with weight=100
"""


class Editor:
    """Texts mark the cursor with ‸."""

    def __init__(self, folder):
        self.folder, self.client, self._published = folder, LanguageClient("test", "1"), asyncio.Queue()
        self.run = asyncio.new_event_loop().run_until_complete
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda each: self._published.put_nowait(each)
        )

    def diagnostics(self, name="main.pgc"):
        while (published := self.run(asyncio.wait_for(self._published.get(), 300))).uri != self.uri(name):
            pass
        return list(published.diagnostics)

    def uri(self, name):
        return (self.folder / name).as_uri()

    def open(self, text):
        item = types.TextDocumentItem(self.uri("main.pgc"), "pgc", 1, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return self.diagnostics()

    def type(self, text):
        document = types.VersionedTextDocumentIdentifier(2, self.uri("main.pgc"))
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def ask(self, method, parameters, text):
        self.open(text.replace("‸", ""))
        lines = text.partition("‸")[0].split("\n")
        position = types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)
        asked = parameters(
            text_document=types.TextDocumentIdentifier(self.uri("main.pgc")), position=position
        )

        async def answer():
            return await self.client.protocol.send_request_async(method, asked)

        return self.run(answer())

    def hover(self, text):
        found = self.ask(types.TEXT_DOCUMENT_HOVER, types.HoverParams, text)
        return found and found.contents.value.removeprefix("```pgc\n").replace("\n```", "")

    def definition(self, text):
        found = self.ask(types.TEXT_DOCUMENT_DEFINITION, types.DefinitionParams, text)
        return found and (Path(found.uri).name, str(found.range))

    def complete(self, text):
        return [each.label for each in self.ask(types.TEXT_DOCUMENT_COMPLETION, types.CompletionParams, text)]


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("a földer"))
    client = editor.client

    async def start():
        await client.start_io(sys.executable, "-m", "pgnn_dsl", "lsp", cwd=Path(__file__).parents[2])
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        client.initialized(types.InitializedParams())

    async def stop():
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()

    editor.run(start())
    yield editor
    editor.run(stop())


def test_diagnostics_follow_the_typing(editor):
    assert editor.open(LAKE) == []
    editor.type(LAKE.replace("> top", "> tip"))
    (found,) = editor.diagnostics()
    assert (str(found.range), found.severity) == ("7:54-7:57", types.DiagnosticSeverity.Error)
    assert "did you mean `top`?" in found.message
    editor.type(LAKE)
    assert editor.diagnostics() == []


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("var 𝜌\n𝜌 + 𝜌 <= oops", "1:11-1:15"),
        ("var x\r\n\r\nx <= oops\r\n", "2:5-2:9"),
        ("\ufeffvar x with max=oops", "0:16-0:20"),
        ("var x # a\u2028\f\nx <= oops", "1:5-1:9"),
        ("#" * 2**20 + "\nx = 0", "0:0-0:0"),
    ],
    ids=["astral", "crlf", "bom", "other line breaks", "too large"],
)
def test_places_are_counted_as_the_editor_does(editor, text, place):
    assert [str(each.range) for each in editor.open(text)] == [place]


def test_fault_in_a_used_file_shows_at_its_use_until_it_is_saved_right(editor):
    for name, text in {"a": "var a\na = 0", "b": 'use "c.pgc"', "c": "\nconst k = oops"}.items():
        (editor.folder / f"{name}.pgc").write_text(text)
    (found,) = editor.open('use "a.pgc"\nuse "b.pgc"\na >= k')
    there = found.related_information[0].location
    assert (str(found.range), there.uri, str(there.range)) == ("1:4-1:11", editor.uri("c.pgc"), "1:10-1:14")
    (editor.folder / "c.pgc").write_text("const k = 0")
    saved = types.TextDocumentIdentifier(editor.uri("c.pgc"))
    editor.client.text_document_did_save(types.DidSaveTextDocumentParams(saved))
    assert editor.diagnostics() == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("‸T >= 0", "var T[t, d]: degC with min=-2\ndaily \\*mean\\*"),
        ("he‸at >= 0", "def heat[t]: kg/m^2"),
        ("depth >= top‸", "const top: m = 4"),
        ("rh‸o(T) >= 0", "def rho(T: degC) -> kg/m^3"),
        ("T[‸d] >= 0 over d", "axis d at depth [m]"),
        ("T[t, ‸i] >= 0 over t, i in d", "over i in d"),
        ("def half(T: K) = ‸T / 2", "argument T: K"),
        ("ab‸s(depth) >= 0", "abs(x)"),
        ("de‸ep: depth >= top", "deep[d]: m\n    with weight=1, penalty=linear, scale=1, reduce=mean"),
        ("var 𝜌, q: Pa\n𝜌 + 𝜌 + 𝜌 = ‸q", "var q: Pa"),
        ("sqrt(de‸pth + ", "var depth[d]: m"),
        ("depth >= 0 # ‸T", None),
        ("var m, v: ‸m", None),
    ],
)
def test_hover(editor, line, expected):
    assert editor.hover(LAKE + line) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("‸T >= ", ("main.pgc", "3:4-3:5")),
        ("heat[‸t] >= 0 over t", ("main.pgc", "3:6-3:7")),
        ("‸rho(T) >= 0", ("water.pgc", "3:4-3:7")),
        ("use wa‸ter", ("water.pgc", "0:0-0:0")),
        ("def f(T) = ‸T", ("main.pgc", "8:6-8:7")),
        ("‸exp(T) >= 0", None),
        ("use no‸thing", None),
    ],
)
def test_definition(editor, line, expected):
    assert editor.definition(LAKE + line) == expected


@pytest.mark.parametrize(
    ("line", "offered", "absent"),
    [
        ("‸", {"var", "def", "T"}, {"over"}),
        ("warm: mean(‸", {"T", "heat", "top", "rho", "softplus", "diff", "d", "over"}, {"var"}),
        ("T[d] >= 0 over ‸", {"t", "d"}, {"T"}),
        ("T >= 0\n    with scale=max(1, 2), to‸", {"tol", "weight"}, {"top", "min"}),
        ("T >= 0 with penalty=‸", {"huber"}, {"weight"}),
        ("T >= 0 with scale=‸", {"top"}, {"weight"}),
        ("param k = 1 with ‸", {"min", "max"}, {"weight"}),
        ("var S[t, ‸", {"d"}, {"T"}),
        ("var S: ‸", {"degC", "bool"}, {"T"}),
        ("use la‸", {"lake_density"}, {"T"}),
        ("def f(speed: m/s, n) = ‸", {"speed", "n"}, set()),
        ("T >= 0 # ‸", set(), {"T"}),
    ],
)
def test_completion(editor, line, offered, absent):
    found = set(editor.complete(LAKE + line))
    assert offered <= found
    assert not absent & found


def test_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pygls", None)
    assert main(["lsp"]) == 2
    assert 'pip install ".[editor]"' in capsys.readouterr().err
