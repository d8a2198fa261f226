"""Runs the snippets of the README and of docs/, one test a page, in an empty folder.

- A block whose first line is `# NAME.pgc` or `# NAME.py` is saved under that name before anything runs.
- Every `pgc` block must pass `check`.
- The `python` blocks run in order, in one namespace. Saved scripts are only compiled: they need a launcher,
  and have tests of their own.
"""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
import torch
from markdown_it import MarkdownIt

from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.semantics.checker import check
from pgnn_dsl.syntax.bundle import Bundle

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Each block's text, after as many blank lines as make its line numbers the page's."""
    return [
        "\n" * (token.map[0] + 1) + token.content
        for token in MarkdownIt().parse(page.read_text(encoding="utf-8"))
        if token.type == "fence" and token.info.split()[:1] == [language]
    ]


def file_name(block):
    found = re.match(r"\n*# ([\w/-]+\.(pgc|py))\n", block)
    return found and found[1]


@pytest.fixture
def script(tmp_path, monkeypatch):
    """A module to run snippets in, which pickle can find, and which leaves torch's global state as it was."""
    module = ModuleType("snippets")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    dtype, threads = torch.get_default_dtype(), torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield module
    torch.set_default_dtype(dtype)
    torch.set_num_threads(threads)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_snippets_run(page, script):
    laws, python = blocks(page, "pgc"), blocks(page, "python")
    for block in laws + python:
        if name := file_name(block):
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(block.lstrip("\n"), encoding="utf-8")
    for block in laws:
        check(Bundle(Source(block, str(page))))
    for block in python:
        code = compile(block, page, "exec")
        if not file_name(block):
            exec(code, vars(script))
