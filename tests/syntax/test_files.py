import pytest

import pgnn_dsl
from pgnn_dsl.semantics.checker import check
from pgnn_dsl.syntax.bundle import Bundle
from pgnn_dsl.syntax.files import find_source
from tests.checking import codes, only_diagnostic, reviewed


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.pgc").write_text(text, encoding="utf-8")
    return Bundle(find_source(folder / f"{next(iter(files))}.pgc"))


def test_a_file_counts_once_however_it_is_reached(tmp_path):
    (tmp_path / "sub").mkdir()
    write(tmp_path / "sub", inner='use "../shared.pgc"\nuse "../main.pgc"')
    bundle = write(tmp_path, main='use "sub/inner.pgc"\nuse "./shared.pgc"\nx >= 0', shared="top: x <= 1")
    assert [each.name for each in check(bundle).constraints] == ["top", "c2"]


def test_files_that_agree_on_an_input_can_be_used_together():
    program = reviewed("var T[t, d]: degC\naxis d at depth\nuse lake_density\nuse lake_energy").program
    assert [each.name for each in program.constraints] == ["stable", "energy"]
    assert program.inputs["T"].high == 45


@pytest.mark.parametrize(
    "declaration", ["var T[t, d]: K", "var T[d, t]: degC", "axis d step 1", "const dt = 1 [day]"]
)
def test_any_other_repeat_is_an_error(declaration):
    assert "duplicate-name" in codes(f"use lake_energy\n{declaration}")


def test_a_saved_bundle_needs_no_file(tmp_path):
    bundle = write(tmp_path, main='use "other.pgc"\nx <= k', other="const k = 4")
    check(bundle)
    (tmp_path / "other.pgc").unlink()
    assert check(Bundle.from_dict(bundle.to_dict())).constants == {"k": 4}


def test_an_error_in_a_used_file_is_placed_there(tmp_path):
    with pytest.raises(pgnn_dsl.CheckError) as raised:
        check(write(tmp_path, main='use "other.pgc"\nx <= k', other="\nconst k = 1/0"))
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.file, diagnostic.line) == (str(tmp_path / "other.pgc"), 2)


def test_a_missing_file_raises_no_errors_about_its_names():
    assert "`water`" in only_diagnostic("use watr\nvar T\nrho(T) <= limit").hint


def test_a_folder_is_not_read(tmp_path):
    assert "not a file" in only_diagnostic(f'use "{tmp_path}"').message


def test_text_in_another_encoding_is_refused_at_its_first_bad_byte(tmp_path):
    (tmp_path / "old.pgc").write_bytes("x <= 1\nvar T: °C".encode("cp1252"))
    with pytest.raises(pgnn_dsl.CheckError, match=r"old.pgc:2:8.*UTF-8"):
        pgnn_dsl.load(tmp_path / "old.pgc")
