import json
from types import SimpleNamespace

import pytest

from pgnn_dsl.cli.main import main


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    """Runs the command in `tmp_path`. `data` is a file's name, or the content of a CSV file."""
    monkeypatch.chdir(tmp_path)

    def audit(laws, data, *options):
        (tmp_path / "laws.pgc").write_text(laws, encoding="utf-8")
        if isinstance(data, bytes) or "\n" in data:
            (tmp_path / "data.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
            data = "data.csv"
        status = main(["audit", "laws.pgc", data, "--format", "json", *options])
        out, err = capsys.readouterr()
        found = json.loads(out)["constraints"] if out.startswith("{") else None
        return SimpleNamespace(status=status, found=found, out=out, err=err)

    return audit
