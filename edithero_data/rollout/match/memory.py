"""What `match` remembers of a chain: only things that it was given, or did itself."""

import shutil
from pathlib import Path

import numpy as np
import orjson

from edithero_data.core.files import read_json
from edithero_data.mesh import Image, Mesh, Node, read_mesh, to_glb
from edithero_data.rollout.match.view import Light
from edithero_data.rollout.match.words import words_of


class Memory:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        notes = read_json(folder / "notes.json") if (folder / "notes.json").exists() else {}
        self.labels: dict[str, list[str]] = notes.get("labels", {})  # what the parts that it made were called
        # Those parts are guesses, so it keeps the pixels that the real ones covered, as flat indices, oldest first.
        self.outlines: dict[str, list[int]] = notes.get("outlines", {})
        self.shelved: list[str] = notes.get("shelved", [])  # the parts that it took off, which may be wanted back
        self.light: Light | None = None
        self.picture: np.ndarray | None = None  # the last target image: the truth before this edit
        if notes:
            self.light = Light(notes["light"] and np.array(notes["light"]))
            self.picture = Image((folder / "before.png").read_bytes()).pixels

    def label(self, name: str) -> list[str]:
        return self.labels.get(name) or words_of(name)

    def shelve(self, node: Node) -> None:
        (self.folder / f"part{len(self.shelved)}.glb").write_bytes(to_glb(Mesh((node,))))
        self.shelved.append(node.name)

    def unshelve(self, number: int) -> Node:
        return read_mesh(self.folder / f"part{number}.glb").merged(self.shelved[number])

    def save(self, target: Path, light: Light) -> None:
        shutil.copyfile(target, self.folder / "before.png")
        notes = {name: getattr(self, name) for name in ("labels", "outlines", "shelved")}
        (self.folder / "notes.json").write_bytes(
            orjson.dumps({**notes, "light": light.weights}, option=orjson.OPT_SERIALIZE_NUMPY)
        )
