import io
from xml.etree import ElementTree

import PIL.Image
from toys import cli

from edithero_data import write_figure


def words(path):
    return " ".join(ElementTree.parse(path).getroot().itertext())


def test_a_chain_as_a_sheet_and_an_animation(scene, tmp_path):
    for name in ("a.svg", "a.gif", "a.png"):
        assert cli("show", "X/toy0_s0", "--data", scene.root / "data", "--out", tmp_path / name).exit_code == 0
    assert "</script>" in words(tmp_path / "a.svg") and "4. remove tower2" in words(tmp_path / "a.svg")
    with PIL.Image.open(tmp_path / "a.gif") as animation, PIL.Image.open(tmp_path / "a.png") as sheet:
        assert animation.n_frames == 5 and sheet.width > 5 * 320


def test_a_grid_of_turns_by_methods(scene, tmp_path):
    results = [scene.root / "results" / name for name in ("good", "quitter")]
    assert cli("show", "G/toy1_s0", *results, "--turn", 1, "--turn", 3, "--out", tmp_path / "g.svg").exit_code == 0
    assert all(piece in words(tmp_path / "g.svg") for piece in ("=1+1 <img", "Overall 1.00", "right", "missing"))
    assert (tmp_path / "g.svg").read_text("utf-8").count("<image") == 3 + 2 + 1


def test_an_animation_of_results(scene, tmp_path):
    arguments = "G/toy1_s0", scene.root / "results/quitter", "--size", 64, "--overlay", "--out", tmp_path / "g.gif"
    assert cli("show", *arguments).exit_code == 0
    with PIL.Image.open(tmp_path / "g.gif") as animation:
        assert animation.n_frames == 5 and animation.width > 2 * 64


def test_a_figure_of_several_chains_and_methods(scene, tmp_path):
    results = [scene.root / "results" / name for name in ("sloppy", "quitter")]
    rows = "--turn", "X/toy0_s0/1", "--turn", "G/toy1_s0"
    assert cli("figure", *results, *rows, "--size", 64, "--out", tmp_path / "f.svg").exit_code == 0
    text = words(tmp_path / "f.svg")
    assert all(piece in text for piece in ("Turn 1: </script>", "Turn 4: remove", "quitter", "not delivered", "1.00"))
    assert (tmp_path / "f.svg").read_text("utf-8").count("<image") == 2 * (4 + 3)  # a whole view and a zoom of each
    assert "Above each zoom: Overall." in text
    assert "turns 1 to 4, not 7" in cli("figure", *results, "--turn", "G/toy1_s0/7", "--out", tmp_path / "f.svg").output


def test_a_figure_names_each_score_where_they_differ_in_kind(scene, movable, tmp_path):
    write_figure([scene.results["good"], movable.result], tmp_path / "f.svg", turns="X/toy0_s0/1", size=32)
    assert "Overall 1.00" in words(tmp_path / "f.svg") and "Edit score 0." in words(tmp_path / "f.svg")


def test_mistakes_are_named(scene, tmp_path):
    def error(*arguments):
        run = cli("show", "--data", scene.root / "data", "--out", tmp_path / "a.png", *arguments)
        assert run.exit_code and not list(tmp_path.iterdir())
        return run.output

    assert "closest ids" in error("X/toy0")
    assert "pdf, svg, png, gif, webp" in error("X/toy0_s0", "--out", tmp_path / "a.mp4")
    assert "not 100000" in error("X/toy0_s0", "--size", 100_000)
    assert "Name their results" in error("X/toy0_s0", "--overlay")
    assert "turns 1 to 4, not 9" in error("X/toy0_s0", scene.root / "results/good", "--turn", 9)


def test_info_counts_a_dataset(scene):
    lines = [line.split() for line in cli("info", scene.root / "data").output.splitlines()]
    assert lines[2][:4] == ["test", "8", "8", "32"] and ["G:", "geometry", "4", "4", "16", "4", "4", "4", "4"] in lines
    assert "G/toy7_s0" in cli("info", scene.root / "data", "--list").output


def test_notebook_displays(scene):
    chain = scene.data["X/toy0_s0"]
    assert PIL.Image.open(io.BytesIO(chain.state(1)._repr_png_())).size == (1024, 256)
    assert chain._repr_html_().count("<img") == 5 and "<script>" not in chain._repr_html_()
    shown = scene.results["good"]._repr_html_()
    assert "edit_score" in shown and "=1+1 &lt;img" in shown
