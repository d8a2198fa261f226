"""A report as HTML: a part of a notebook, or one page that needs no other file."""

import base64
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.util import find_spec

from pgnn_dsl.reports.plots import drawn_outcomes, plot
from pgnn_dsl.reports.report import Outcome, Report

# Whatever the data holds, the page runs nothing and fetches nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 70rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem } h2 { font-size: 1.25rem; margin-top: 2.5rem }
.verdict { padding: .7rem 1rem; border-left: .4rem solid #b3261e; background: #fbeae9; font-weight: 600 }
.verdict.ok { border-color: #1b7a3d; background: #e8f5ec }
.table { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #ddd; white-space: nowrap }
pre { background: #f5f5f5; padding: .7rem 1rem; white-space: pre-wrap }
"""
_ALIGNMENTS = {"<": "left", ">": "right"}


def notebook_html(report: Report) -> str:
    """The summary, and with matplotlib the figures of what is violated."""
    drawn = [each for each in drawn_outcomes(report) if each.violated and find_spec("matplotlib")]
    causes = _list(report.causes())
    return _table(report.cells(), Report.ALIGNMENT) + causes + "".join(_image(report, each) for each in drawn)


def page_html(report: Report, title: str, verdict: str, notes: Sequence[str], laws: Mapping[str, str]) -> str:
    """`laws` has the text of each constraint."""
    sections = [
        f"<h2>{escape(each.name)}</h2><pre>{escape(laws[each.name])}</pre>"
        f"{_image(report, each)}{_worst(report, each)}"
        for each in drawn_outcomes(report)
    ]
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{escape(title)}</h1>
<p class="verdict{" ok" * report.ok}">{escape(verdict)}</p>
{_table(report.cells(), Report.ALIGNMENT)}
{_list([*report.causes(), *notes])}
{"".join(sections)}
</body>
</html>
"""


def _worst(report: Report, outcome: Outcome) -> str:
    rows = [
        [f"{size:.4g} {outcome.unit}", report.place_text(place)] for size, place in outcome.worst_places(10)
    ]
    return _table([["violation", "place"], *rows], "><") if rows else ""


def _table(rows: Sequence[Sequence[str]], alignment: str) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        sides = (_ALIGNMENTS[each] for each in alignment)
        tagged = (
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(tagged)}</tr>"

    body = "".join(row("td", cells) for cells in rows[1:])
    return f'<div class="table"><table><thead>{row("th", rows[0])}</thead><tbody>{body}</tbody></table></div>'


def _list(items: Iterable[str]) -> str:
    found = "".join(f"<li>{escape(each)}</li>" for each in items)
    return f"<ul>{found}</ul>" if found else ""


def _image(report: Report, outcome: Outcome) -> str:
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The tables beside it show such text in full.
        plot(report, [outcome]).savefig(picture, format="png", dpi=130)
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return f'<img alt="Where {escape(outcome.name)} is violated" style="max-width:100%" src="{source}">'
