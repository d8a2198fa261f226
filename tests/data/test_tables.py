import random

import numpy as np
import pandas as pd
import pytest

from pgnn_dsl.data.tables import read_table
from pgnn_dsl.diagnostics.errors import InputError

CLEAN = """\
date,site,depth,air_temp
2010-04-03,Süd,0.5,-2.25
2010-04-03,Süd,10,
2010-11-25,Nörd bay,1.5,1234.5
"""
EXPECTED = {
    "date": [pd.Timestamp(2010, 4, 3), pd.Timestamp(2010, 4, 3), pd.Timestamp(2010, 11, 25)],
    "site": ["Süd", "Süd", "Nörd bay"],
    "depth": [0.5, 10, 1.5],
    "air_temp": [-2.25, np.nan, 1234.5],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)


def with_dates(april, november):
    return CLEAN.replace("2010-04-03", april).replace("2010-11-25", november)


@pytest.fixture
def read(tmp_path):
    def read(content, *columns, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, columns, **options)

    return read


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234,5", "1.234,5"),
    "thousands spaces": EUROPEAN.replace("1234,5", "1\xa0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-2.25", "−2.25"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Lake survey, spring 2010\n\n" + CLEAN,
    "padded title": "Lake survey,,,\nExported,2020-01-01,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comments": f"# by boat\n{HEADER}\n# calibrated\n{BODY}",
    "dashes under the header": f"{HEADER}\n,-,-,-\n{BODY}",
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "header in words": " Date ,SITE,Depth,Air Temp\n" + BODY,
    "NA": CLEAN.replace("10,\n", "10,NA\n"),
    "#N/A": CLEAN.replace("10,\n", "10, #N/A \n"),
    "day first": with_dates("03/04/2010", "25/11/2010"),
    "month first": with_dates("4/3/2010", "11/25/2010"),
    "dotted dates": with_dates("3.4.2010", "25.11.2010"),
    "compact dates": with_dates("20100403", "20101125"),
    "month names": with_dates("3 Apr 2010", '"November 25th, 2010"'),
    "midnights": with_dates("2010-04-03T00:00:00Z", "2010-11-25 12:00 AM"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_a_file_as_people_save_it_gives_the_clean_table(read, content):
    table = read(content, "site", dates=["date"], numbers=["depth", "air_temp"])
    pd.testing.assert_frame_equal(table.reset_index(drop=True), pd.DataFrame(EXPECTED), check_dtype=False)


@pytest.mark.parametrize("content", [CLEAN, EUROPEAN, SPELLINGS["title"], SPELLINGS["day first"]])
def test_types_are_inferred_without_being_asked_for(read, content):
    table = read(content).reset_index(drop=True)
    pd.testing.assert_frame_equal(table, pd.DataFrame(EXPECTED), check_dtype=False)


REFUSALS = {
    "ambiguous dates": (with_dates("03/04/2010", "05/11/2010"), "line 2.*may be 2010-04-03 or 2010-03-04"),
    "mixed date orders": (with_dates("13/04/2010", "11/25/2010"), "line 4.*not in the order of the others"),
    "impossible date": (with_dates("2010-04-03", "2010-02-30"), "line 4.*'2010-02-30' is not a date"),
    "impossible time": (with_dates("2010-04-03", "2010-11-25 37:00"), "line 4.*is not a date"),
    "serial dates": (with_dates("40271", "40507"), "line 2.*spreadsheet's count of days"),
    "ambiguous number": ("date;depth;air_temp\n2010-04-03;1.250;3\n", "line 2.*thousands separator"),
    "word in a number": (CLEAN.replace("1.5,", "ca. 1.5,"), "line 4, column 'depth': 'ca. 1.5' is not a"),
    "units row": (f"{HEADER}\n,,m,°C\n{BODY}", "line 2, column 'depth': 'm' .*holds units"),
    "short row": (CLEAN.replace("Süd,10,", "10,"), "line 3 has 3 cells where the header has 4"),
    "decimal commas between commas": (CLEAN.replace("1.5,", "1,5,"), "line 4 has 5 cells"),
    "misspelt column": (CLEAN.replace("depth", "dept"), r"no column 'depth' \(did you mean 'dept'\?\)"),
    "repeated column": (CLEAN.replace("site", "depth"), "2 columns are named 'depth'"),
    "no header": ("1,2,3\n4,5,6\n", "line 1 holds values"),
    "no rows": (HEADER, "no rows under the header"),
    "empty": ("", "the file is empty"),
    "workbook": (b"PK\x03\x04" + bytes(range(256)), "not a text file"),
}


@pytest.mark.parametrize(("content", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        read(content, dates=["date"], numbers=["depth", "air_temp"])


@pytest.mark.parametrize("site", ["Reë Fäsî", "揪贝肝顿", "Байкал", "48 µm", "a,\nb"])
def test_utf8_text_among_many_numbers_is_kept(read, site):
    rows = "".join(f'{n / 7:.3f},{n * 31},"{site}"\n' for n in range(80))
    assert set(read("depth,count,site\n" + rows)["site"]) == {site}


def test_the_index_is_the_line_in_the_file(read):
    table = read('Survey\n\ndepth,note\n1,"two\nlines"\n\n2,calm\n', numbers=["depth"])
    assert table["depth"].to_dict() == {4: 1, 7: 2}


def test_ambiguous_dates_stay_text_only_in_a_column_that_nobody_asked_for(read):
    content = with_dates("03/04/2010", "05/11/2010")
    assert read(content, "depth")["date"].iloc[0] == "03/04/2010"
    with pytest.raises(InputError, match="may be 2010-04-03 or 2010-03-04"):
        read(content, "date")


def test_names_that_differ_only_in_case_stay_apart(read):
    assert read("t,T\n1,20\n2,21\n", "T", keep_others=False).to_dict("list") == {"T": [20, 21]}


def test_a_change_of_zone_keeps_intervals(read):
    table = read("time,x\n2010-03-28T01:30+01:00,1\n2010-03-28T03:30+02:00,2\n", dates=["time"])
    assert table["time"].diff().iloc[1] == pd.Timedelta(hours=1)


def test_a_damaged_file_is_read_or_refused_but_never_crashes(read):
    generator = random.Random(0)
    refused = 0
    for _ in range(200):
        characters = list(generator.choice([CLEAN, EUROPEAN, CLEAN.replace(",", " "), "x\n1\n2\n"]))
        for _ in range(generator.randint(1, 4)):
            start = generator.randrange(len(characters) + 1)
            characters[start : start + generator.randint(0, 3)] = generator.choice('",;\t\n #-.:9e\0\f')
        try:
            assert len(read("".join(characters))) > 0
        except InputError:
            refused += 1
    assert 0 < refused < 200


def test_a_twelve_hour_clock(read):
    rows = "".join(f"4/25/2010 {clock},1\n" for clock in ("12:15 AM", "1:00 am", "12:15 PM", "11:59:30 PM"))
    times = read("time,x\n" + rows, dates=["time"])["time"]
    assert list(times.dt.strftime("%d %H:%M")) == ["25 00:15", "25 01:00", "25 12:15", "25 23:59"]


@pytest.mark.parametrize("header", ["t x y", "made by a solver\nt x y"])
@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_what_numpy_saves_is_read(tmp_path, header, delimiter):
    values = np.array([[0, 1.5, -2], [1, 2.5, 3]])
    header = header.replace("t x y", delimiter.join("txy"))
    np.savetxt(tmp_path / "a.txt", values, delimiter=delimiter, header=header)
    table = read_table(tmp_path / "a.txt", ["t", "x"])
    assert (list(table.columns), table.to_numpy().tolist()) == (["t", "x", "y"], values.tolist())
