"""Naming and screening by looking at pictures, with SigLIP or with a chat model. Every answer is kept."""

import importlib.util
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edithero_data.core.errors import check_choice
from edithero_data.core.fingerprints import fingerprint
from edithero_data.engine import siglip
from edithero_data.engine.recognition import (
    CERTAIN,
    LIKELY,
    OVERRULES,
    belongs,
    choose_noun,
    likeliest,
    prompt,
    rank_of,
)
from edithero_data.engine.vision import Vision
from edithero_data.engine.vocabulary import (
    NOUNS,
    PIECE,
    Label,
    kind_of,
    read_caption,
    singular,
)
from edithero_data.mesh import Mesh, Node
from edithero_data.render import Camera, Rig, get_renderer, over_white, thumbnail, to_png

log = logging.getLogger(__name__)

NAMINGS = ("auto", "siglip", "words")
# Places among the common nouns, best first, by which a noun must come to count as seen.
HINT_RANK, PART_RANK, IN_PLACE_RANK = 40, 100, 150


def choose_naming(name: str, retrieval: str) -> str:
    """Resolves "auto": SigLIP if the `engine` extra is installed and retrieval uses a model too, else words."""
    check_choice("naming", name, NAMINGS)
    if name == "auto":
        installed = all(map(importlib.util.find_spec, ("torch", "transformers", "tokenizers")))
        if retrieval != "words" and not installed:
            log.info("Naming parts by words. The 'engine' extra adds a model that checks names by looking.")
        return "siglip" if installed and retrieval != "words" else "words"
    return name


@dataclass
class Sight:
    """One job's eyes. With neither SigLIP nor a chat model it knows nothing, and accepts every edit."""

    local: bool = False  # whether to use SigLIP
    vision: Vision | None = None
    known: Mapping[str, str] = field(default_factory=dict)  # answers of earlier builds, by question
    given: dict[str, str] = field(default_factory=dict)  # every answer that this job used
    seconds: float = 0.0  # spent on finding new ones

    def name_model(self, node: Node, name: str, guesses: Sequence[Label], sure: Label | None) -> Label | None:
        """What a whole model is. `guesses` come from its file's `name`, and `sure` is what words alone would say."""
        if self.vision is not None and (seen := self._caption(node, name)):
            return seen
        if not self.local:
            return sure

        def look() -> str:
            rig = Rig.around([Mesh((node,))])
            views = (_see(Mesh((node,)), rig.camera(*angles, siglip.SIZE)) for angles in ((305, 20), (125, 30)))
            first = next(views)
            return choose_noun([first], guesses, HINT_RANK, CERTAIN) or choose_noun(
                [first, next(views)], guesses, HINT_RANK
            )

        return _label(self._answer(look, "model", node.digest, guesses), guesses)

    def name_part(
        self, part: Node, rest: Sequence[Node], host: Label, guesses: Sequence[Label], sure: Label | None
    ) -> Label | None:
        """What a part is, from pictures of it alone and among the `rest` of its host."""
        if self.vision is not None and sure is None and (seen := self._caption(part, f"one part of a {host.noun}")):
            return replace(seen, modifier="")
        if not self.local:
            return sure

        def look() -> str:
            camera = _close_up(part, rest)
            alone = _see(Mesh((part,)), _close_up(part, rest, margin=1))
            if sure is not None and sure.traits.part and singular(sure.noun) in NOUNS:
                # A door alone is a slab, and an arm a stick. Only a clear sight of something else refutes these.
                noun, share, _ = likeliest(alone)
                return noun if share > OVERRULES and rank_of(alone, sure.noun) > 3 * PART_RANK else sure.noun
            if guesses and (noun := choose_noun([alone], guesses, PART_RANK, math.inf)):
                return noun
            noun, share, _ = likeliest(alone)
            if not guesses and (share < LIKELY or not belongs(noun, host)):
                return ""
            return choose_noun([alone, _see_among(part, rest, camera)], guesses, PART_RANK, generic=False)

        label = _label(self._answer(look, "part", part.digest, host.noun, guesses, sure), guesses)
        if label is None or label in (*guesses, sure) or belongs(label.noun, host):
            return label
        return sure if sure is not None and sure.traits.part else None

    def faces(self, node: Node, axis: np.ndarray) -> np.ndarray | None:
        """Which way along a level axis a figure looks. None if the pictures leave doubt."""

        def look() -> str:
            azimuth, rig = math.degrees(math.atan2(-axis[2], axis[0])), Rig.around([Mesh((node,))])
            ahead, behind = (_see(Mesh((node,)), rig.camera(azimuth + turn, 10, siglip.SIZE)) for turn in (0, 180))
            front, back = siglip.phrase_vectors(
                [prompt("character, front view, face and eyes"), prompt("character, back view, from behind")]
            )
            lead = siglip.SHARPNESS * (ahead - behind) @ (front - back)
            return "" if abs(lead) < 1 else "ahead" if lead > 0 else "behind"

        answer = self._answer(look, "facing", node.digest, axis.tolist()) if self.local else ""
        return {"ahead": axis, "behind": 0.0 - axis}.get(answer)

    def accepts(
        self, before: Mesh, after: Mesh, slots: Sequence[str], camera: Camera, host: Label, new: Label, text: str
    ) -> bool:
        """Whether an edit that places a part looks right from view 0.

        To SigLIP, a whole thing must be recognisable where it stands, and a new limb or fitting must leave the host so.
        """
        state = [node.digest for node in after.nodes], camera.to_json()

        def ask() -> str:
            assert self.vision is not None
            pictures = [to_png(get_renderer().render(mesh, [camera])[0]) for mesh in (before, after)]
            return "yes" if self.vision.accepts(pictures[0], pictures[1], text) else "no"

        def look() -> str:
            if new.traits.part or new.kind == PIECE:
                whole = camera.resized(siglip.SIZE)
                rank = rank_of(_see(after, whole), host.noun)
                right = rank <= HINT_RANK or rank <= 2 * rank_of(_see(before, whole), host.noun)
            else:
                rig = Rig.around([Mesh(tuple(node for node in after.nodes if node.name == slots[0]))])
                azimuth = math.degrees(math.atan2(-camera.back[2], camera.back[0]))
                close = replace(rig, frame_diag=1.4 * rig.frame_diag).camera(azimuth, size=siglip.SIZE)
                right = rank_of(_see(after, close), new.noun) <= IN_PLACE_RANK
            return "yes" if right else "no"

        if self.vision is not None:
            return self._answer(ask, "accepts", self.vision, state, text) == "yes"
        return not self.local or self._answer(look, "accepts", state, host.noun, new.noun) == "yes"

    def _caption(self, node: Node, hint: str) -> Label | None:
        def ask() -> str:
            assert self.vision is not None
            return self.vision.caption(thumbnail(Mesh((node,)), 256), hint)

        return read_caption(self._answer(ask, "caption", self.vision, node.digest, hint))

    def _answer(self, find: Callable[[], str], *question: object) -> str:
        key = fingerprint(*question)
        if key not in self.given:
            start = time.perf_counter()
            self.given[key] = self.known[key] if key in self.known else find()
            self.seconds += time.perf_counter() - start
        return self.given[key]


def _label(noun: str, guesses: Sequence[Label]) -> Label | None:
    noun, _, kind = noun.partition("/")  # a generic noun comes with the kind that was seen
    return next((g for g in guesses if g.noun == noun), Label(noun, kind or kind_of(noun).name) if noun else None)


def _see(mesh: Mesh, camera: Camera) -> np.ndarray:
    return siglip.picture_vector(over_white(get_renderer().render(mesh, [camera])[0]))


def _see_among(part: Node, rest: Sequence[Node], camera: Camera) -> np.ndarray:
    """The part in full, in front of a pale picture of its host."""
    host = over_white(get_renderer().render(Mesh((part, *rest)), [camera])[0])
    own = get_renderer().render(Mesh((part,)), [camera])[0]
    return siglip.picture_vector(np.where(own[..., 3:] > 127, own[..., :3], 170 + host // 3).astype(np.uint8))


def _close_up(part: Node, rest: Sequence[Node], margin: float = 1.8) -> Camera:
    """A three-quarter view of a part, from the quarter of the host in which it lies."""
    x, _, z = part.bounds.mean(0) - Mesh(tuple(rest)).bounds.mean(0)
    rig = Rig.around([Mesh((part,))])
    azimuth = {(True, True): 305, (True, False): 35, (False, False): 125, (False, True): 215}[x >= 0, z >= 0]
    return replace(rig, frame_diag=margin * rig.frame_diag).camera(azimuth, 20, siglip.SIZE)
