"""A file together with all that it uses."""

from pathlib import Path

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.syntax.files import library, read_source
from pgnn_dsl.syntax.nodes import Use


class Bundle:
    """Reads each used file once and remembers it, so that a saved bundle needs no file to open again."""

    def __init__(self, main: Source) -> None:
        self.main = main
        self._by_path = {main.path: main}
        self._links: dict[tuple[str, str], Source] = {}

    def follow(self, use: Use) -> Source:
        link = (use.span.source.name, f'"{use.target}"' if use.is_path else use.target)
        if link not in self._links:
            source = read_source(_path_of(use), use.span)
            self._links[link] = self._by_path.setdefault(source.path, source)
        return self._links[link]

    def to_dict(self) -> dict:
        return {
            "main": self.main.name,
            "texts": {source.name: source.text for source in (self.main, *self._links.values())},
            "links": [(*link, source.name) for link, source in self._links.items()],
        }

    @classmethod
    def from_dict(cls, saved: dict) -> "Bundle":
        sources = {name: Source(text, name) for name, text in saved["texts"].items()}
        bundle = cls(sources[saved["main"]])
        bundle._links = {(user, target): sources[name] for user, target, name in saved["links"]}
        return bundle


def _path_of(use: Use) -> Path:
    if use.is_path:
        user = use.span.source
        return Path(user.name).parent / use.target if user.path else Path(use.target)
    if use.target not in library():
        hint = did_you_mean(use.target, library(), f'name your own file in quotes: use "{use.target}.pgc"')
        raise Fault(Code.UNREADABLE_FILE, f"no bundled file is called `{use.target}`", use.span, hint)
    return library()[use.target]
