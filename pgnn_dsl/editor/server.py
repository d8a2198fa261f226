"""The language server: each request of the protocol, handed to the module that answers it."""

import asyncio
import re
from collections.abc import Callable

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from pgnn_dsl.editor.completion import completions
from pgnn_dsl.editor.document import Document
from pgnn_dsl.editor.lookup import symbol_at

_PAUSE = 0.1  # Seconds without a keystroke, after which a file is checked.


class Server(LanguageServer):
    def __init__(self, version: str) -> None:
        # Whole texts: pygls counts a form feed as a line break, and would misplace an edit after one.
        super().__init__("pgnn-dsl", version, types.TextDocumentSyncKind.Full)
        self.documents: dict[str, Document] = {}
        for method, handler in _HANDLERS.items():
            self.feature(method)(handler)

    def read(self, uri: str) -> Document:
        """Afresh, since the files that it uses may have changed too."""
        text = self.workspace.get_text_document(uri).source
        self.documents[uri] = Document(uri, text, self.workspace.position_codec)
        return self.documents[uri]

    def publish(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics))


def opened(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    document = server.read(params.text_document.uri)
    server.publish(document.uri, document.diagnostics())


def changed(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    document = server.read(params.text_document.uri)

    def check_if_current() -> None:
        if server.documents.get(document.uri) is document:
            server.publish(document.uri, document.diagnostics())

    asyncio.get_running_loop().call_later(_PAUSE, check_if_current)


def saved(server: Server, params: types.DidSaveTextDocumentParams) -> None:
    for uri in server.documents:  # Any of them may use the saved file.
        server.publish(uri, server.read(uri).diagnostics())


def closed(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    server.documents.pop(params.text_document.uri, None)
    server.publish(params.text_document.uri, [])


def hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    document = server.documents.get(params.text_document.uri)
    if not document or not (found := symbol_at(document, document.offset(params.position))):
        return None
    word, symbol = found
    comment = re.sub(r"[\\`*_\[\]<>&#!]", r"\\\g<0>", symbol.comment)
    content = types.MarkupContent(
        types.MarkupKind.Markdown, f"```pgc\n{symbol.signature}\n```\n{comment}".rstrip()
    )
    return types.Hover(content, document.location(word).range)


def definition(server: Server, params: types.DefinitionParams) -> types.Location | None:
    document = server.documents.get(params.text_document.uri)
    found = document and symbol_at(document, document.offset(params.position))
    return document.location(found[1].place) if document and found and found[1].place else None


def completion(server: Server, params: types.CompletionParams) -> list[types.CompletionItem]:
    document = server.documents.get(params.text_document.uri)
    return completions(document, document.offset(params.position)) if document else []


_HANDLERS: dict[str, Callable] = {
    types.TEXT_DOCUMENT_DID_OPEN: opened,
    types.TEXT_DOCUMENT_DID_CHANGE: changed,
    types.TEXT_DOCUMENT_DID_SAVE: saved,
    types.TEXT_DOCUMENT_DID_CLOSE: closed,
    types.TEXT_DOCUMENT_HOVER: hover,
    types.TEXT_DOCUMENT_DEFINITION: definition,
    types.TEXT_DOCUMENT_COMPLETION: completion,
}
