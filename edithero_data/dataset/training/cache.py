"""Keeps parsed parts between training pairs, within a memory budget."""

import io
import threading
from collections import Counter, OrderedDict

import numpy as np
import PIL.Image

from edithero_data.dataset.chain import Pose
from edithero_data.dataset.storage.library import Library
from edithero_data.mesh import Image, Node


class PosedParts:
    """Drops the least recently used first. A texture counts once, however many parts share it."""

    def __init__(self, parts: Library, budget: float) -> None:
        self.parts, self.budget, self.used = parts, budget, 0
        self._nodes: OrderedDict[tuple[str, Pose | None], Node] = OrderedDict()
        self._users: Counter[Image] = Counter()
        self._lock = threading.Lock()

    def get(self, part: str, pose: Pose | None) -> Node:
        with self._lock:
            return self._get(part, pose)

    def _get(self, part: str, pose: Pose | None) -> Node:
        key = part, pose
        if key in self._nodes:
            self._nodes.move_to_end(key)
            return self._nodes[key]
        node = self.parts.node(part) if pose is None else self._get(part, None).transformed(np.reshape(pose, (4, 4)))
        self._nodes[key] = node
        self._account(node, 1)
        while self.used > self.budget and self._nodes:
            self._account(self._nodes.popitem(last=False)[1], -1)
        return node

    def _account(self, node: Node, sign: int) -> None:
        for p in node.primitives:
            arrays = (p.positions, p.faces, p.normals, p.colors, *p.uvs)
            self.used += sign * sum(array.nbytes for array in arrays if array is not None)
            for texture in p.material.textures.values():
                image = texture.image
                self.used += sign * len(image.data)  # a part's arrays keep its whole GLB alive
                if image not in self._users:
                    self.used += _decoded_bytes(image)
                self._users[image] += sign
                if not self._users[image]:
                    del self._users[image]
                    self.used -= _decoded_bytes(image)


def _decoded_bytes(image: Image) -> int:
    with PIL.Image.open(io.BytesIO(image.data)) as opened:  # reads only the header
        return 4 * opened.width * opened.height
