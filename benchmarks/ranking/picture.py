"""Draws the worked picture of docs/protocol.md, from a turn of the starter set.

python benchmarks/ranking/picture.py DATASET CHAIN TURN docs/images/scores.png
"""

import argparse

import numpy as np
from cases import Case, cases_of
from forgeries import Nodes, moved
from PIL import Image, ImageDraw
from rows import ROWS, part

import edithero_data
from edithero_data.mesh import Mesh
from edithero_data.render import get_renderer, over_white
from edithero_data.scoring.keys import FACTOR_KEYS, SHAPE_FACTORS

TITLES = {
    "target remeshed": "Remeshed",
    "lifted": "Misplaced",
    "convex hull": "Rough",
    "loose cubes": "Loose cubes",
    "part in a wrong colour": "Wrong colour",
    "earlier part deleted": "Earlier part lost",
}
LINES = (*SHAPE_FACTORS, "edit_score", "part_colour", "kept_colour", "overall", "IF x CC_0")
VIEW, LINE, FONT = 230, 30, 20  # pixels
INK, FAINT, LOW, BAND = "#1c2430", "#66707c", "#c0281c", "#e8eef5"


def views(case: Case, models: list[Nodes]) -> list[Image.Image]:
    """View 0 of each, all cropped alike."""
    drawn = np.concatenate([get_renderer().render(Mesh(nodes), case.chain.camera.cameras(900)[:1]) for nodes in models])
    left, top, right, bottom = Image.fromarray(drawn[..., 3].max(0)).getbbox()
    x, y, half = (left + right) // 2, (top + bottom) // 2, max(right - left, bottom - top) // 2 + 12
    box = max(x - half, 0), max(y - half, 0), min(x + half, 900), min(y + half, 900)
    return [Image.fromarray(view).crop(box).resize((VIEW, VIEW), Image.LANCZOS) for view in over_white(drawn)]


def draw(case: Case) -> Image.Image:
    plays = {row.label: row.play for row in ROWS}
    plays["lifted"] = part(lambda c: moved(c.new, np.array([0, 0.07 * c.side, 0])))  # upwards shows from any view
    outputs = [plays[label](case).output for label in TITLES]
    before, target, *others = views(case, [case.before, case.target, *outputs])
    width, second = VIEW * len(TITLES) + 190, VIEW + 2 * LINE
    table = second + VIEW + LINE
    image = Image.new("RGB", (width, table + LINE * len(LINES) + 8), "white")
    pen = ImageDraw.Draw(image)

    def write(x: float, y: int, text: str, colour: str = INK, anchor: str = "mm") -> None:
        pen.text((x, y + LINE // 2), text, colour, anchor=anchor, font_size=FONT)

    def show(view: Image.Image, title: str, x: int, y: int) -> None:
        image.paste(view, (x, y + LINE))
        write(x + VIEW / 2, y, title)

    show(before, "Input", 190, 8)
    show(target, "Target", 190 + VIEW, 8)
    write(220 + 2 * VIEW, VIEW // 2, f'"{case.chain.turns[case.turn - 1].instruction}"', anchor="lm")
    for line, key in enumerate(LINES):
        y, product = table + line * LINE, key in ("edit_score", "overall")
        if product:
            pen.rectangle((0, y, width, y + LINE - 1), BAND)
        sign = "=" if product else "x" if 0 < line < len(LINES) - 1 else ""
        write(16, y, sign, FAINT)
        write(32, y, key, INK if product else FAINT, "lm")
    for column, (title, nodes, view) in enumerate(zip(TITLES.values(), outputs, others)):
        x, scores = 190 + column * VIEW, case.score(nodes, keys=("overall", "IF"))
        show(view, title, x, second)
        for line, key in enumerate(LINES):
            factor = key in FACTOR_KEYS
            colour = LOW if factor and scores[key] < 0.85 else INK if key in ("edit_score", "overall") else FAINT
            write(x + VIEW / 2, table + line * LINE, f"{scores[key]:.2f}", colour)
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=edithero_data.load)
    parser.add_argument("chain")
    parser.add_argument("turn", type=int, help="an addition, after another edit")
    parser.add_argument("out")
    options = parser.parse_args()
    (case,) = cases_of(options.dataset[options.chain], options.dataset, turns=[options.turn])
    draw(case).save(options.out, optimize=True)


if __name__ == "__main__":
    main()
