import json

import pytest

import pgnn_dsl
from pgnn_dsl.diagnostics.extras import require


def test_an_installed_module_is_returned():
    assert require("json", "files", "reading JSON") is json


def test_a_missing_module_names_its_extra_in_one_line():
    with pytest.raises(pgnn_dsl.Error) as caught:
        require("absent_library.part", "plot", "drawing a report")
    assert isinstance(caught.value, ImportError)
    assert str(caught.value) == (
        'drawing a report needs absent_library; in your clone of pgnn-dsl, run: pip install ".[plot]"'
    )
