import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import pgnn_dsl
from pgnn_dsl.cli.main import main

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")

UP = "var x[t, d]: m\nup: x[d] <= x[d+1] over d"
HOSTILE = "<script>document.title='run'</script>$\\frac$"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame({"t": [HOSTILE] * 3 + ["calm"] * 2, "d": [5, 0, 1, 0, 2], "x": [2.0, 1, 4, 0, 1]})


def drawn(report):
    figure = report.plot()
    figure.canvas.draw()
    matplotlib.pyplot.close(figure)
    return figure.axes


def test_the_map_shows_the_violations_and_the_profile_shows_the_input():
    x = np.array([[0, 1, 2.0], [1, 4, 2], [0, np.nan, 1]])
    report = pgnn_dsl.loads(UP).report(x=x)
    x[:] = 0
    places, _, profiles = drawn(report)
    obeyed, violated, lost = (each.get_offsets().tolist() for each in places.collections)
    assert (obeyed, violated, lost) == ([[0, 0], [0, 1], [1, 0]], [[1, 1]], [[2, 0], [2, 1]])
    assert places.collections[1].get_array().tolist() == [2]
    assert [each.get_text() for each in profiles.get_legend().get_texts()] == ["t=2", "t=1"]
    assert [each.get_xydata().tolist() for each in profiles.lines[2:]] == [[[1, 0], [4, 1], [2, 2]], [[4, 1]]]


def test_a_tables_profile_has_its_own_depths(frame):
    profiles = drawn(pgnn_dsl.loads(UP).for_rows(frame).report())[-1]
    assert profiles.lines[0].get_xydata().tolist() == [[1, 0], [4, 1], [2, 5]]


@pytest.mark.parametrize(
    ("law", "shape"),
    [
        ("x <= 0", ()),
        ("x <= 0", (5,)),
        ("x >= 0", (2, 3)),
        ("sum(x[d] over d) = 0", (2, 3)),
        ("x[t, d] <= 0 over t, d", (2, 1, 3)),
    ],
)
def test_any_shape_can_be_drawn_and_shown_in_a_notebook(law, shape):
    report = pgnn_dsl.loads(law).report(x=np.ones(shape))
    assert bool(drawn(report)) == bool(shape)
    assert ("<img" in report._repr_html_()) == (bool(shape) and not report.ok)


@pytest.fixture
def page(frame, tmp_path):
    (tmp_path / "laws.pgc").write_text(UP)
    frame.rename(columns={"x": "<b>x"}).to_csv(tmp_path / "data.csv")
    laws, data, page = (str(tmp_path / name) for name in ("laws.pgc", "data.csv", "page.html"))
    assert main(["audit", laws, data, "--map", "x=<b>x", "--html", page]) == 1
    return tmp_path / "page.html"


def test_the_page_needs_no_other_file_and_holds_data_as_text(page):
    html = page.read_text(encoding="utf-8")
    assert html.count("src=") == html.count('src="data:image/png') == 1
    assert not any(each in html for each in ("href", "<script", "<b>"))


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_browser_shows_the_page(page):
    flags = "headless disable-gpu no-first-run disable-background-networking"
    flags += " disable-quic disable-component-update disable-sync"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shot = page.with_suffix(".png")
    options = [f"--user-data-dir={page.parent / 'profile'}", f"--screenshot={shot}", "--window-size=1200,900"]
    command = [CHROMIUM, *(f"--{each}" for each in flags.split()), *options, "--dump-dom", page.as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout
    assert "<title>data.csv against laws.pgc</title>" in document
    assert "t=&lt;script&gt;" in document
    assert "The data violates 1 of 1 constraint." in document
    # The first profile is drawn in matplotlib's blue, which nothing else on the page has.
    pixels = pytest.importorskip("matplotlib.image").imread(shot)[..., :3]
    assert (abs(pixels - np.array([31, 119, 180]) / 255).max(-1) < 0.05).sum() > 100
