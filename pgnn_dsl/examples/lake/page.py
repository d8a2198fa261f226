"""The study as one HTML page that needs no other file."""

from base64 import b64encode
from html import escape
from pathlib import Path

import pandas as pd

from pgnn_dsl.examples.lake import figures
from pgnn_dsl.examples.lake.models import DESCRIPTIONS
from pgnn_dsl.examples.lake.scores import summary

_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }}
table {{ border-collapse: collapse }}
th, td {{ padding: .25em .8em; border-bottom: 1px solid #ddd; text-align: left }}
figure {{ margin: 2em 0 }}
img {{ max-width: 100% }}
</style>
<h1>{title}</h1>
<p>{setup} Scores are the mean ± the standard deviation of {seeds} seeds; error bars are standard deviations.
Physical inconsistency is the share of test profiles with denser water above lighter.</p>
{table}
{figures}
</html>
"""
_FIGURE = """\
<figure><img alt="{caption}" src="data:image/png;base64,{image}">
<figcaption>{caption}</figcaption></figure>"""


def write_page(folder: Path, title: str, setup: str, scores: pd.DataFrame, predictions: pd.DataFrame) -> None:
    """Write study.html, and each of its figures as a PNG file too."""
    drawn = {
        "scores": (figures.accuracy_and_consistency(scores, title), "The best models lie at the lower left."),
        "sizes": (figures.training_size(scores), "The same settings, trained on fewer dates."),
        "profiles": (
            figures.density_profiles(predictions),
            "In a stable lake, no line leans left on its way down.",
        ),
        "density": (figures.density_curve(), "Fresh water is densest near 4 °C."),
    }
    parts = []
    for name, (figure, caption) in drawn.items():
        path = folder / f"study-{name}.png"
        figure.savefig(path, dpi=100)
        parts.append(_FIGURE.format(caption=caption, image=b64encode(path.read_bytes()).decode()))

    table = summary(scores[scores["share"] == 1]).assign(Model=pd.Series(DESCRIPTIONS))
    page = _PAGE.format(
        title=escape(title),
        setup=escape(setup),
        seeds=scores["seed"].nunique(),
        table=table.to_html(border=0, index_names=False),
        figures="\n".join(parts),
    )
    (folder / "study.html").write_text(page, encoding="utf-8")
