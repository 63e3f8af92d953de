"""Writes edithero_data/engine/nouns.tsv: python tools/make_nouns.py WORDNET_FOLDER LVIS_PY

WORDNET_FOLDER holds WordNet 3.0's database files (Debian's wordnet-base). LVIS_PY is mmdet/datasets/lvis.py from
MMDetection 3.3, which lists the categories of LVIS v1.
"""

import ast
import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path

OUT = Path(__file__).parents[1] / "edithero_data/engine/nouns.tsv"
HEADER = """\
# Nouns for things that can be seen, written by tools/make_nouns.py. Columns: the noun, its kind in vocabulary.yaml,
# and `lvis` for a category of LVIS. Names are chosen from those by looking.
# LVIS v1 is by Agrim Gupta, Piotr Dollar and Ross Girshick (https://www.lvisdataset.org), under CC BY 4.0.
# The other nouns, and all kinds, come from WordNet 3.0, under this licence:
"""
CONCRETE = {5, 6, 13, 20}  # WordNet's files of animals, artifacts, food and plants
VAGUE = 150  # a word with more kinds than this under it, such as "structure", says too little
# The nearest of these above a noun gives its kind. A number picks a sense other than the first.
KINDS = {
    "car": "motor_vehicle self-propelled_vehicle",
    "wagon": "wagon handcart car.2",
    "boat": "vessel.2",
    "aircraft": "aircraft spacecraft",
    "building": "building housing tower",
    "person": "imaginary_being",
    "animal": "mammal",
    "dinosaur": "dinosaur",
    "fish": "fish aquatic_mammal",
    "bird": "bird",
    "critter": "invertebrate amphibian.3 reptile",
    "table": "table.2",
    "cabinet": "cabinet wardrobe chest_of_drawers",
    "seat": "seat.3 bed",
    "tree": "tree",
    "cargo": "box barrel.2 baggage",
    "toy": "plaything",
    "lamp": "lamp.2",
    "houseplant": "flower",
    "appliance": "kitchen_appliance",
    "cookware": "cooking_utensil",
    "tableware": "crockery drinking_vessel glass.2",
    "bottle": "bottle",
    "dish": "dish.2 bread meat",
    "dessert": "dessert cake.3 pastry.2 sweet.3",
    "fruit": "edible_fruit vegetable",
    "hat": "headdress",
    "carried": "weapon hand_tool edge_tool",
}


def main(wordnet: Path, lvis: Path) -> None:
    def rows(name: str) -> list[list[str]]:
        return [line.split(" | ")[0].split() for line in (wordnet / name).read_text().splitlines() if line[0] != " "]

    senses = {row[0]: row[-int(row[2]) :] for row in rows("index.noun")}
    synsets = {row[0]: row for row in rows("data.noun")}
    other_words = {row[0] for kind in ("adj", "adv", "verb") for row in rows(f"index.{kind}")}
    uses: Counter[tuple[str, object]] = Counter()  # in tagged text: of each noun sense, and as other parts of speech
    for key, number, count in rows("cntlist.rev"):
        word, sense = key.split("%")
        uses[word, int(number) if sense[0] == "1" else "other"] += int(count)

    def linked(id: str, pointer: str) -> list[str]:
        return [target for mark, target in zip(synsets[id], synsets[id][1:]) if mark == pointer]

    @cache
    def below(id: str) -> int:
        return sum(1 + below(child) for child in linked(id, "~"))

    roots = {}
    for kind, names in KINDS.items():
        for word, _, number in (name.partition(".") for name in names.split()):
            roots[senses[word][int(number or 1) - 1]] = kind

    def kind_of(id: str) -> str:
        queue = [id]
        for above in queue:
            if above in roots:
                return roots[above]
            queue += linked(above, "@")
        return "unknown"

    def kind_of_word(word: str) -> str:
        """A model called "apricot" is the fruit, although WordNet lists the tree first."""
        first, *rest = [kind_of(id) for id in senses.get(word, [])] or ["unknown"]
        return "fruit" if first in ("tree", "unknown") and "fruit" in rest else first

    nouns = {}
    for word, (first, *rest) in senses.items():
        row, kind = synsets[first], kind_of_word(word)
        if not re.fullmatch(r"[a-z]{4,}|[a-z]{3,}_[a-z]{3,}", word) or word not in row or below(first) > VAGUE:
            continue  # which leaves out proper names, since they have capitals
        seen = int(row[1]) in CONCRETE or kind == "person"
        chief = uses[word, 1] > uses[word, "other"] if word in other_words else uses[word, 1] or len(rest) < 3
        if seen and chief and ("_" not in word or (int(row[1]) in (6, 13) and kind != "unknown") or uses[word, 1]):
            nouns[word.replace("_", " ")] = kind, ""
    classes = lvis.read_text().split("'classes':")[2].split("),\n")[0] + ")"
    for name in ast.literal_eval(classes.strip()):
        word = re.sub(r"_?\(.*", "", name).lower()
        if "(" not in name or word.replace("_", " ") in nouns:  # a word that needs a gloss would be misread
            nouns[word.replace("_", " ")] = kind_of_word(word), "lvis"
    licence = [line[5:].strip() for line in (wordnet / "data.noun").read_text().splitlines() if line[0] == " "]
    lines = [f"#   {line}".rstrip() for line in licence]
    lines += ["\t".join([noun, *fields]).rstrip() for noun, fields in sorted(nouns.items())]
    OUT.write_text(HEADER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
