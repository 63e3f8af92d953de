import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import edithero_data

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "examples" / "tutorial.py"


def test_the_page_quotes_the_script():
    quotes = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.M | re.S)
    assert quotes
    for quote in quotes:
        assert any(textwrap.indent(quote, " " * depth) in SCRIPT.read_text("utf-8") for depth in (0, 4, 8)), quote


@pytest.mark.slow
def test_the_editor_learns_and_beats_the_no_op_on_validation(tmp_path):
    pytest.importorskip("torch")
    output = subprocess.check_output([sys.executable, SCRIPT], cwd=tmp_path, text=True)
    first, *_, last = map(float, re.findall(r"validation overall (\S+)", output))
    editor, noop = (edithero_data.load_result(tmp_path / "tutorial/results" / name) for name in ("editor", "noop"))
    assert last > first + 0.1 and editor.summary["strict"]["overall"] == pytest.approx(last, abs=0.02)
    assert edithero_data.compare(editor, noop).differences["overall"].interval[0] > 0
    assert (tmp_path / "tutorial/report.html").exists()
