"""Rebuilds the states of an EditHero dataset with only pyarrow, NumPy and trimesh. Copy this file as it is.

    states = States("edithero")
    chain = states.chains["G/wagon_s0"]      # its turns, instructions and camera
    glb = states.glb("G/wagon_s0", 3)        # exact, with texture bytes untouched
    scene = states.scene("G/wagon_s0", 3)    # trimesh needs Pillow to keep textures

For a dataset on the Hub, pass `functools.partial(huggingface_hub.hf_hub_download, "user/name", repo_type="dataset")`.
"""

from __future__ import annotations

import copy
import io
import json
import os
import struct
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow.parquet as pq

_DTYPES = {5123: "<u2", 5125: "<u4", 5126: "<f4"}


class States:
    """`dataset` is a folder, or a function from one of its files to a local path."""

    def __init__(self, dataset: str | os.PathLike | Callable[[str], str]) -> None:
        self._path = dataset if callable(dataset) else lambda file: os.path.join(dataset, file)
        with open(self._path("edithero.json"), "rb") as file:
            manifest = json.load(file)
        if manifest["format"] != 1:
            raise ValueError(f"This loader reads format 1, not {manifest['format']}. Use the one beside the data.")
        self.chains: dict[str, dict] = {}
        self._logs: dict[str, list[dict]] = defaultdict(list)
        for split, files in manifest["files"].get("chains", {}).items():
            self.chains.update({row["id"]: {**row, "split": split} for row in self._rows(files)})
            for row in self._rows(manifest["files"]["operations"][split], ["chain", "turn", "slot", "part", "pose"]):
                self._logs[row["chain"]].append(row)
        self._places = {
            row["id"]: row for row in self._rows(manifest["index"]["parts"], ["id", "shard", "group", "row"])
        }

    def slots(self, chain: str, turn: int) -> dict[str, dict]:
        """Replay the log: each slot's `part` and `pose` after `turn` edits, in order."""
        if not 0 <= turn <= len(self.chains[chain]["turns"]):
            raise ValueError(f"{chain} has turns 0 to {len(self.chains[chain]['turns'])}, not {turn}.")
        slots: dict[str, dict] = {}
        for row in (row for row in self._logs[chain] if row["turn"] <= turn):
            if row["part"] is None:
                del slots[row["slot"]]
            else:
                slots[row["slot"]] = row
        return slots

    def part(self, id: str) -> bytes:
        """A part's GLB: one node and one mesh, with tightly packed arrays and no transform."""
        place = self._places[id]
        with pq.ParquetFile(self._path(place["shard"]), page_checksum_verification=True) as shard:
            return shard.read_row_group(place["group"], ["mesh"])["mesh"][place["row"]]["bytes"].as_py()

    def glb(self, chain: str, turn: int) -> bytes:
        """One node per slot, named after it, with its pose baked in."""
        scene = _Scene()
        for slot, row in self.slots(chain, turn).items():
            scene.add(slot, self.part(row["part"]), row["pose"])
        return scene.to_glb()

    def scene(self, chain: str, turn: int) -> Any:
        """A `trimesh.Scene`. trimesh makes a geometry of each material of a slot, under a node named after the slot."""
        import trimesh

        return trimesh.load(io.BytesIO(self.glb(chain, turn)), file_type="glb", force="scene", process=False)

    def _rows(self, files: list[str], columns: list[str] | None = None) -> list[dict]:
        return [row for file in files for row in pq.ParquetFile(self._path(file)).read(columns).to_pylist()]


class _Scene:
    """Joins GLBs by renumbering their JSON. A trip through trimesh would lose colours and re-encode textures."""

    def __init__(self) -> None:
        self.json: dict[str, list] = defaultdict(list)
        self.binary = bytearray()
        self.images: dict[bytes, int] = {}

    def add(self, name: str, glb: bytes, pose: list[float] | None) -> None:
        length = struct.unpack_from("<I", glb, 12)[0]
        part, binary = json.loads(glb[20 : 20 + length]), glb[28 + length :]

        def view(entry: dict) -> bytes:
            spec = part["bufferViews"][entry["bufferView"]]
            return binary[spec["byteOffset"] : spec["byteOffset"] + spec["byteLength"]]

        def texture(index: int) -> int:
            spec = copy.deepcopy(part["textures"][index])
            holder = spec.get("extensions", {}).get("EXT_texture_webp", spec)
            image = part["images"][holder["source"]]
            data = view(image)
            if data not in self.images:
                self.images[data] = self._append("images", {**image, "bufferView": self._view(data)})
            holder["source"] = self.images[data]
            spec["sampler"] = self._append("samplers", part["samplers"][spec["sampler"]])
            return self._append("textures", spec)

        first_material = len(self.json["materials"])
        for material in part.get("materials", ()):
            for key, info in [*material.items(), *material["pbrMetallicRoughness"].items()]:
                if key.endswith("Texture"):
                    info["index"] = texture(info["index"])
            self.json["materials"].append(material)
        for primitive in part["meshes"][0]["primitives"]:
            for holder, key in [
                (primitive, "indices"),
                *((primitive["attributes"], k) for k in primitive["attributes"]),
            ]:
                accessor = part["accessors"][holder[key]]
                values = _posed(key, np.frombuffer(view(accessor), _DTYPES[accessor["componentType"]]), pose)
                if key == "POSITION":
                    accessor.update(
                        min=values.reshape(-1, 3).min(0).tolist(), max=values.reshape(-1, 3).max(0).tolist()
                    )
                holder[key] = self._append("accessors", {**accessor, "bufferView": self._view(values.tobytes())})
            if "material" in primitive:
                primitive["material"] += first_material
        self._append("nodes", {"name": name, "mesh": self._append("meshes", {**part["meshes"][0], "name": name})})
        for key in ("extensionsUsed", "extensionsRequired"):
            self.json[key] = sorted({*self.json[key], *part.get(key, ())})

    def to_glb(self) -> bytes:
        scenes = [{"nodes": list(range(len(self.json["nodes"])))}]
        head = {
            "asset": {"version": "2.0"},
            "scene": 0,
            "scenes": scenes,
            "buffers": [{"byteLength": len(self.binary)}],
        }
        text = json.dumps({**head, **{key: items for key, items in self.json.items() if items}}).encode()
        text += b" " * (-len(text) % 4)
        header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(self.binary), len(text), b"JSON")
        return header + text + struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary

    def _append(self, kind: str, spec: dict) -> int:
        self.json[kind].append(spec)
        return len(self.json[kind]) - 1

    def _view(self, data: bytes) -> int:
        spec = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data)}
        self.binary += data + bytes(-len(data) % 4)
        return self._append("bufferViews", spec)


def _posed(kind: str, values: np.ndarray, pose: list[float] | None) -> np.ndarray:
    """One array of a primitive under a row-major 4x4 pose. State hashes depend on this order of float64 operations."""
    if pose is None or kind not in ("POSITION", "NORMAL", "indices") or pose == np.eye(4).ravel().tolist():
        return values
    matrix = np.reshape(pose, (4, 4))
    u, v, w = matrix[:3, :3]
    cofactors = np.array([np.cross(v, w), np.cross(w, u), np.cross(u, v)])
    mirrored = u[0] * cofactors[0, 0] + u[1] * cofactors[0, 1] + u[2] * cofactors[0, 2] < 0
    if kind == "indices":
        return values.reshape(-1, 3)[:, ::-1] if mirrored else values
    linear = matrix[:3, :3] if kind == "POSITION" else -cofactors if mirrored else cofactors
    x, y, z = values.reshape(-1, 3).T.astype(np.float64)
    moved = linear[:, :1] * x + linear[:, 1:2] * y + linear[:, 2:] * z
    if kind == "POSITION":
        moved += matrix[:3, 3:]
    else:
        length = np.sqrt(moved[0] * moved[0] + moved[1] * moved[1] + moved[2] * moved[2])
        moved /= np.where(length == 0, 1, length)
    return moved.T.astype("<f4")
