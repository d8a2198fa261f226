"""One fuzzed file: it must give a program or a diagnostic, soon."""

import json
import random
import signal
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from pgnn_dsl.diagnostics.render import render_all
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.lint.review import review
from pgnn_dsl.lint.summary import summary
from pgnn_dsl.plan.plan import make_plan
from pgnn_dsl.syntax.files import bundled_folder
from tests.fuzz.texts import Writer, derived, mutated

CPU_SECONDS = 5


@cache
def texts_in(folder):
    return [path.read_text(encoding="utf-8") for path in sorted(folder.rglob("*.pgc"))]


def text_for(seed):
    rng = random.Random(seed)
    makers = {
        lambda: mutated(rng, rng.choice(texts_in(bundled_folder("constraints")))): 4,
        lambda: mutated(rng, rng.choice(texts_in(Path(__file__).parents[1] / "diagnostics"))): 30,
        lambda: derived(rng): 26,
        lambda: mutated(rng, Writer(rng).file()): 15,
        lambda: Writer(rng).file(): 25,
    }
    return rng.choices(list(makers), list(makers.values()))[0]()


def trial(text):
    """The code of its first diagnostic, or "sound"."""
    with cpu_limit():
        result = review(Source(text))
        diagnostics, program = result.diagnostics, result.program
        assert (program is None) == any(each.severity == "error" for each in diagnostics)
        assert all(each.hint and each.span.start <= len(each.span.source.text) for each in diagnostics)
        render_all(diagnostics).encode()
        json.dumps([each.to_dict() for each in diagnostics])
        if program:
            summary(program)
            masked = frozenset(list(program.inputs)[len(text) % 3 :: 3])
            for constraint in program.constraints:
                assert make_plan(program, constraint, masked).magnitude is not None
    return diagnostics[0].code if diagnostics else "sound"


@contextmanager
def cpu_limit():
    def interrupt(*_):
        raise TimeoutError(f"more than {CPU_SECONDS} s of CPU time")

    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
