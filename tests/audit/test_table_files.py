import datetime
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

UP = "var x[t, d]: m with min=0, max=50\nup: x[d] <= x[d+1] over d"
MAP = ("--map", "t=date", "d=depth")
# By depth, June reads 1, 4, 2 and July 7, 6.5; August has one row.
CLEAN = """\
date,depth,x,note
2020-06-21,10,2,=1+1
2020-07-13,0.5,7,Süd
2020-06-21,0,1,007
2020-08-30,3,9,
2020-06-21,2,4,"a, b"
2020-07-13,9,6.5,calm
"""
WORST = {"t": "2020-06-21", "d": 2}
EXPECTED = {
    "count": 3,
    "violated": 2,
    "fraction": 2 / 3,
    "max": 2,
    "mean": 2.5 / 3,
    "unit": "m",
    "worst": WORST,
}
REPAIRED = [3, 6.75, 1, 9, 3, 6.75]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def frame():
    return pd.read_csv(io.StringIO(CLEAN), parse_dates=["date"], dtype={"note": str})


SPELLINGS = {
    "clean": CLEAN,
    "Windows": ("Messung;;;\r\n\r\n" + GERMAN.replace("\n", "\r\n")).encode("cp1252"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").replace("a\t", "a,").encode("utf-16"),
    "other dates": CLEAN.replace("2020-06-21", "21/06/2020").replace("2020-07-13", "13 Jul 2020"),
    "units and case": CLEAN.replace("date,depth,x", "Date, Depth [ft] ,X (m)"),
    "junk beside": CLEAN.replace("note", "03/04/2010").replace("calm", "1.2.3"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_text_as_people_save_it(audit, content):
    result = audit(UP, content, *MAP)
    assert (result.status, result.found) == (1, {"up": EXPECTED})


def write_workbook(name):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(name) as writer:
        pd.DataFrame({"About": ["a survey", "by boat"]}).to_excel(writer, sheet_name="Notes")
        frame().to_excel(writer, sheet_name="Data", startrow=2, startcol=1, index=False)
        writer.sheets["Data"]["A1"] = "Lake survey"
        writer.sheets["Data"]["E4"].data_type = "s"
        writer.sheets["Data"]["B6"] = "2020-06-21"


def write_parquet(name):
    pytest.importorskip("pyarrow")
    frame().assign(date=frame()["date"].dt.date).set_index("date").to_parquet(name)


def write_netcdf(name):
    pytest.importorskip("netCDF4")
    frame().fillna("").to_xarray().to_netcdf(name)


def write_npz(name):
    np.savez(name, **{key: frame()[key].to_numpy() for key in ("date", "depth", "x")})


WRITERS = {"a.xlsx": write_workbook, "a.parquet": write_parquet, "a.nc": write_netcdf, "a.npz": write_npz}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_are_audited_and_repaired_alike(audit, name):
    WRITERS[name](name)
    before = Path(name).read_bytes()
    result = audit(UP, name, *MAP, "--repair", f"fixed-{name}")
    assert (result.status, result.found) == (1, {"up": EXPECTED})
    assert "changes 4 values of 'x', by at most 1 m" in result.err
    assert Path(name).read_bytes() == before
    assert audit(UP, f"fixed-{name}", *MAP).status == 0
    assert audit("var x\nx = 0", f"fixed-{name}").found["c1"]["mean"] == pytest.approx(np.mean(REPAIRED))


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_refused(audit, name):
    WRITERS[name](name)
    Path(name).write_bytes(Path(name).read_bytes()[:300])
    result = audit(UP, name, *MAP)
    assert result.status == 2
    assert f"{name}: " in result.err


def test_a_repair_changes_no_other_byte(audit):
    def saved(*values):
        rows = "Titel\r\n\r\ndate;note;depth;x (cm)\r\n"
        rows += '21.6.2020;"ü;\r\n""a""";0,50;{}\r\n;;;\r\n21.6.2020; NA ;1;  {}'
        return (rows.format(*values) + "\r\n21.6.2020;;2;NA\r\n21.6.2020;;3;900,00").encode("cp1252")

    assert audit(UP, saved("450", '"200,0"'), *MAP, "--repair", "fixed.csv").status == 1
    assert Path("fixed.csv").read_bytes() == saved("325,0", "325,0")


@pytest.mark.parametrize("source", ["a.xlsx", CLEAN])
def test_text_stays_text_in_a_written_workbook(audit, source):
    openpyxl = pytest.importorskip("openpyxl")
    write_workbook("a.xlsx")
    audit(UP, source, *MAP, "--repair", "fixed.xlsx")
    sheet = openpyxl.load_workbook("fixed.xlsx").worksheets[-1]
    dates, _, x, notes = (column[-6:] for column in [*sheet.columns][-4:])
    assert [cell.value for cell in x] == pytest.approx(REPAIRED)
    assert [(cell.value, cell.data_type) for cell in notes[:3]] == [("=1+1", "s"), ("Süd", "s"), ("007", "s")]
    assert dates[0].value == datetime.datetime(2020, 6, 21)


def test_text_stays_text_when_a_workbook_becomes_csv(audit):
    write_workbook("a.xlsx")
    audit(UP, "a.xlsx", *MAP, "--repair", "fixed.csv")
    assert pd.read_csv("fixed.csv")["note"][0] == "'=1+1"


def test_sheets_that_fit_equally_well_must_be_chosen_from(audit):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("a.xlsx") as writer:
        frame().assign(x=1).to_excel(writer, sheet_name="2019")
        frame().to_excel(writer, sheet_name="2020")
    assert "'2019', '2020' could each be meant" in audit(UP, "a.xlsx", *MAP).err
    assert audit(UP, "a.xlsx", *MAP, "--sheet", "2020").found == {"up": EXPECTED}


def test_rows_left_out_and_fill_values_are_told(audit):
    content = CLEAN + "2020-06-21,5,,\n2020-06-21,6,NA,\n,7,1,\n2020-07-13,4,-9999,\n"
    told = audit(UP, content, *MAP, "--format", "text").out
    assert "Left 1 row out because 'date' is empty or missing; the first is line 10" in told
    assert "Left 2 rows out because 'x' is empty" in told
    assert "'x' has 1 value outside the declared 0 to 50 m: -9999; the first at line 11" in told
    assert "1.001e+04 m  date=2020-07-13, depth=0.5" in told
    assert "would treat -9999 as a measurement" in audit(UP, content, *MAP, "--repair", "fixed.csv").err
    assert audit(UP, content, *MAP, "--missing=-9999", "--repair", "fixed.csv").found == {"up": EXPECTED}
    assert "-9999" in Path("fixed.csv").read_text(encoding="utf-8")


def test_without_axes_a_place_is_a_line(audit):
    result = audit("const cap = 1\nhigh: x <= cap\nlow: y >= 0", CLEAN, "--only", "high", "--const", "cap=8")
    assert [(name, each["violated"], each["worst"]) for name, each in result.found.items()] == [
        ("high", 1, {"line": 5})
    ]


def test_sites_stand_alone(audit):
    both = pd.concat([frame().assign(site="north"), frame().assign(site="south", x=1)]).to_csv(index=False)
    assert "lines 2 and 8, both at date=2020-06-21, depth=10, are one point" in audit(UP, both, *MAP).err
    found = audit(UP, both, *MAP, "--by", "Site").found["up"]
    assert (found["count"], found["worst"]) == (6, {"Site": "north", **WORST})


REFUSALS = {
    "no rows": (UP, "date,depth,x\n", (), "no rows"),
    "no neighbours": (UP, "date,depth,x\n2020-06-21,0,1\n2020-06-22,0,1\n", (), "nothing could be checked"),
    "an empty column": (UP, "date,depth,x\n2020-06-21,0,\n2020-06-21,1,\n", (), "'x' is empty in 2"),
    "a where that never holds": (UP + " where x < 0", CLEAN, (), "its `where` holds nowhere"),
    "a missing column": (
        UP,
        CLEAN.replace(",x", ",xs"),
        (),
        "`x` (did you mean 'xs'?); the columns are 'date'",
    ),
    "ambiguous dates": (UP, "date,depth,x\n03/04/2010,0,1\n03/04/2010,1,0\n", (), "2010-04-03 or 2010-03-04"),
    "a word for a depth": (
        UP,
        CLEAN.replace(",10,", ",bottom,"),
        (),
        "line 2, column 'depth': 'bottom' is not",
    ),
    "a word for a value": (
        UP,
        CLEAN.replace("6.5", "<0.1"),
        (),
        "line 7, column 'x': '<0.1' is not a number",
    ),
    "an unknown unit": (UP, CLEAN.replace(",x", ",x (raw)"), (), "`raw`, which is unknown"),
    "no such file": (UP, "law.pgc", (), "no such file (did you mean 'laws.pgc'?)"),
    "autograd": ("var x, depth\ndiff(x, depth) = 0", CLEAN, (), "takes a model"),
    "a repair over the input": (UP, CLEAN, ("--repair", "./data.csv"), "would overwrite data.csv"),
    "a page over the laws": (UP, CLEAN, ("--html", "laws.pgc"), "would overwrite laws.pgc"),
    "no such folder": (UP, CLEAN, ("--repair", "absent/fixed.csv"), "no folder absent"),
    "two inputs to repair": ("var x, depth\nx <= depth", CLEAN, ("--repair", "fixed.csv"), "--adjust"),
    "contradiction": (
        UP + "\nx[d] >= x[d+1] + 1 [m] over d",
        CLEAN,
        ("--repair", "fixed.csv"),
        "at date=2020-0",
    ),
}


@pytest.mark.parametrize(("laws", "data", "options", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_cannot_be_checked_is_status_2_and_writes_nothing(audit, laws, data, options, message):
    result = audit(laws, data, *MAP, *options)
    assert result.status == 2
    assert message in result.err
    assert {each.name for each in Path().iterdir()} <= {"laws.pgc", "data.csv"}


def test_a_link_to_the_input_is_not_overwritten(audit):
    audit(UP, CLEAN, *MAP)
    Path("link.csv").hardlink_to("data.csv")
    assert "would overwrite" in audit(UP, "data.csv", *MAP, "--repair", "link.csv").err


def test_a_param_takes_the_value_that_is_given(audit):
    laws, data = "param cap = 1 with max=10\nhigh: x <= cap", "x,y\n3,0\n7,0\n"
    assert audit(laws, data).found["high"]["max"] == 6
    assert audit(laws, data, "--param", "cap=5").found["high"]["max"] == 2
    assert "within its `min` and `max`" in audit(laws, data, "--param", "cap=11").err
    assert "did you mean `cap`" in audit(laws, data, "--param", "caps=5").err
