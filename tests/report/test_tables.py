import csv
import html
import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, strategies as st
from markdown_it import MarkdownIt

from edithero_data import EditHeroError
from edithero_data.core.escaping import one_line
from edithero_data.core.tables import Estimate, Table

AWKWARD = ["=SUM(A1)", " @x", "-2+3", "<b>x</b> &amp;", "a|b\\|c", "[x](http://a.b) ![y][z]", "*a* _b_ __c__ `d` ~~e~~"]
AWKWARD += ["[1] 50% #2 $x^2$ {\\input{x}} ~", "a\nb\r\n\nc", 'é ß β-VAE 中 🙂 "q" a--b þ ą', "*first", "\\", "a_b_c"]
texts = st.lists(st.sampled_from([*AWKWARD, *"\\`*_[]()<>|&~$#!=+-@:,\"'a "]) | st.text(max_size=3)).map("".join)


def cells(markup):
    """The text of each body cell. Markup inside one would be left in, and so fail a comparison."""
    found = re.findall(r"<td[^>]*>(.*?)</td>", markup.replace("<wbr>", ""), re.DOTALL)
    assert not any("<" in cell for cell in found)
    return [html.unescape(cell) for cell in found]


@given(texts)
@example(" ".join(AWKWARD))
def test_text_stays_text_in_markdown_html_and_csv(text):
    table = Table(text, [text, "n"], [[text, 1]])
    assert cells(MarkdownIt("js-default", {"html": True}).render(table.to_markdown())) == [one_line(text), "1"]
    assert cells(str(table.to_html())) == [text, "1"]
    for cell, _ in csv.reader(io.StringIO(table.to_csv(), newline="")):
        assert cell in (text, f"'{text}") and not cell.lstrip().startswith(tuple("=+-@"))


def test_csv_keeps_numbers_whole_and_undefined_empty(tmp_path):
    Table("t", ["m", "x"], [["é", Estimate(-1 / 3, (-0.5, 0.1), 7)], ["b", None]]).save(tmp_path / "t.csv")
    assert list(csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())) == [
        ["m", "x", "x low", "x high", "x n"],
        ["é", str(-1 / 3), "-0.5", "0.1", "7"],
        ["b", "", "", "", ""],
    ]
    with pytest.raises(EditHeroError, match="md, tex, csv"):
        Table("t", [], []).save(tmp_path / "t.xlsx")


def test_latex_compiles_and_prints_the_text(scene, page, tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")
    every = "".join(map(chr, [*range(0x250), *range(0x370, 0x400), *range(0x2000, 0x2030)]))
    rows = [[text, -0.5] for text in (*AWKWARD, *re.findall(".{1,40}", every, re.DOTALL))]
    Table(AWKWARD[7], ["[a]", "b"], rows, AWKWARD[8]).save(tmp_path / "awkward.tex")
    files = [tmp_path / "awkward.tex", *sorted((scene.root / "paper").glob("*.tex"))]
    body = "\\clearpage\n".join(file.read_text("utf-8") for file in files)
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "main.tex").write_text(f"{preamble}\n{body}\\end{{document}}", "utf-8")
    run = subprocess.run(["pdflatex", "-halt-on-error", "main.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert run.returncode == 0, run.stdout[-1500:]
    text = subprocess.run(["pdftotext", "-layout", "main.pdf", "-"], cwd=tmp_path, capture_output=True).stdout.decode()
    for piece in ("[1] 50% #2", "{\\input{x}}", "<b>x</b> &amp;", "=1+1 <img src=x", "a--b", "(U+4E2D)"):
        assert piece in text


def test_a_wide_table_spans_both_columns_of_a_paper():
    narrow, wide = (Table("t", ["Method", *["CC_0"] * count], [["m", *[0.5] * count]]).to_latex() for count in (3, 12))
    assert r"\begin{table}" in narrow and r"\begin{table*}" in wide and r"CC\textsubscript{0}" in narrow


def test_paper_files_keep_a_name_as_text(scene, page):
    paper = scene.root / "paper"
    board = list(csv.DictReader((paper / "leaderboard.csv").read_text("utf-8-sig").splitlines()))
    assert board[0]["Method"] == f"'{scene.name}"
    markdown = (paper / "leaderboard.md").read_text("utf-8").replace("**", "")
    assert scene.name in cells(MarkdownIt("js-default").render(markdown))
    words = " ".join(ElementTree.parse(paper / "if-cc.svg").getroot().itertext())
    assert "=1+1 <img src=x" in words and "not the EditHero paper's data" in words
    assert (paper / "if-cc.pdf").read_bytes().startswith(b"%PDF")


def test_published_figures_are_credited_and_apart(scene, page):
    holders = [file.name for file in (scene.root / "paper").glob("*.md") if "VoxHammer" in file.read_text("utf-8")]
    assert holders == ["published.md"]
    text = (scene.root / "paper/published.md").read_text("utf-8")
    assert "arXiv 2610.02298" in text and re.search(r"Astra +\| 0.55 \| 0.95 \| +0.53", text)
