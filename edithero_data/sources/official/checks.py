"""Compares rebuilt states with the authors' signatures in checks.json."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edithero_data.dataset.chain import Chain
from edithero_data.mesh import Image, Node
from edithero_data.sources.official.release import MALFORMED, Json

_TEXTURES = {"bc": ("base_color_texture", "base-colour"), "mr": ("metallic_roughness_texture", "metallic-roughness")}


@dataclass
class StateChecks:
    checked: int = 0  # states
    unchecked: int = 0
    geometry: list[str] = field(default_factory=list)  # the mismatches
    texture: list[str] = field(default_factory=list)


def check_states(chain: Chain, expected: Json | None, warnings: list[str]) -> StateChecks:
    try:
        return _check(chain, expected or {})
    except MALFORMED as error:
        warnings.append(f"checks.json does not have the expected form ({error!r:.120}), and was left out")
        return StateChecks(unchecked=len(chain) + 1)


def _check(chain: Chain, expected: Json) -> StateChecks:
    found = StateChecks()
    hashes: dict[Image, str] = {}
    for state in chain.states():
        signatures = expected.get(f"turn{state.turn:02d}")
        if signatures is None:
            found.unchecked += 1
            continue
        found.checked += 1
        nodes = {node.name: node for node in state.mesh.nodes}
        for name in sorted(nodes.keys() | signatures.keys()):
            where = f"turn {state.turn}, {name}"
            if name not in nodes or name not in signatures:
                found.geometry.append(f"{where}: is only in {'the state' if name in nodes else 'checks.json'}")
                continue
            if problem := _geometry_problem(nodes[name], signatures[name]):
                found.geometry.append(f"{where}: {problem}")
            for key, (texture, label) in _TEXTURES.items():
                ours = _texture_hashes(nodes[name], texture, hashes)
                if ours is not None and signatures[name].get(key) not in ours:
                    found.texture.append(f"{where}: the {label} texture differs")
    return found


def _geometry_problem(node: Node, signature: dict[str, Any]) -> str | None:
    positions = node.geometry[0]
    if len(positions) != signature["nv"]:
        return f"has {len(positions)} vertices, not {signature['nv']}"
    total = round(float(np.abs(positions).sum(dtype=np.float64)), 4)
    return None if abs(total - signature["vs"]) <= 0.01 else f"its coordinates sum to {total}, not {signature['vs']}"


def _texture_hashes(node: Node, name: str, hashes: dict[Image, str]) -> list[str | None] | None:
    """One per primitive. The authors' nodes have one each. None if a texture is too large to decode as it is."""
    textures = [getattr(primitive.material, name) for primitive in node.primitives]
    if any(texture and texture.image.reduced for texture in textures):
        return None
    for image in {texture.image for texture in textures if texture} - hashes.keys():
        # Decoding a copy lets its pixels go at once; a chain's textures together can fill gigabytes.
        hashes[image] = hashlib.sha1(Image(image.data).pixels.tobytes()).hexdigest()[:12]
    return [texture and hashes[texture.image] for texture in textures]
