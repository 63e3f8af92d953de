"""What editors, type checkers and `help()` show of the package."""

import inspect
import re
from pathlib import Path

import pytest

import edithero_data

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", edithero_data.__all__)
def test_public_functions_document_their_arguments_and_have_an_example(name):
    function = getattr(edithero_data, name)
    if inspect.isfunction(function):
        text = inspect.getdoc(function)
        assert "Example" in text
        described = text.partition("Args:")[2].partition("Example")[0]
        assert set(inspect.signature(function).parameters) <= set(re.findall(r"\w+", described))


@pytest.mark.slow
def test_a_users_script_type_checks_with_no_any(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.chdir(ROOT)
    script = str(Path(__file__).with_name("user_script.py"))
    output, _, status = api.run([script, "--disallow-any-expr", "--follow-imports=silent", f"--cache-dir={tmp_path}"])
    assert status == 0, output
