"""The model's folder for one turn, and the tools that work in it."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.mesh import Image, Material, Mesh, parse_mesh, to_glb
from edithero_data.mesh.files import read_limited
from edithero_data.render import Rig, get_renderer, over_white, to_png
from edithero_data.rollout.agent.prompt import TOOLS
from edithero_data.rollout.agent.sandbox import Sandbox
from edithero_data.rollout.request import Request
from edithero_data.scoring.submission.files import with_readable_textures

SHOWN_CHARACTERS = 6000
SHOWN_NODES = 100
CODE_SECONDS = 120


class ToolError(Exception):
    """A tool call that cannot be carried out. The model is told why, and may try again."""


@dataclass(frozen=True)
class ToolResult:
    text: str
    image: bytes | None = None  # PNG
    failed: bool = False

    def for_transcript(self, tool: str) -> dict[str, object]:
        return {"role": "tool", "tool": tool, "text": self.text, "image": self.image is not None}


class Workspace:
    def __init__(self, request: Request, sandbox: Sandbox, images: bool) -> None:
        self.request, self.sandbox, self.folder = request, sandbox, request.folder / "workspace"
        self.images = images
        self.tools = {name: tool for name, tool in TOOLS.items() if images or name != "render"}
        self.submitted = False
        self.seconds_left = math.inf
        self.folder.mkdir(exist_ok=True)
        for path in (request.mesh, request.image):
            (self.folder / path.name).write_bytes(path.read_bytes())
        (self.folder / "camera.json").write_text(json.dumps(request.camera.to_json()))

    def target(self) -> bytes:
        """On white, as renders are shown: endpoints differ in what they put behind transparent pixels."""
        return to_png(over_white(Image(self.request.image.read_bytes()).pixels))

    def call(self, name: str, arguments: Any) -> ToolResult:
        """Carry out a tool call, whatever the model wrote."""
        try:
            given = checked_arguments(self.tools, name, arguments)
            if self.submitted:
                raise ToolError("this turn has already been submitted")
            answer: ToolResult = getattr(self, name)(**given)
        except (ToolError, MeshError) as error:
            return ToolResult(f"Error: {error}", failed=True)
        return replace(answer, text=_shortened(answer.text))

    def inspect(self, file: str = "input.glb") -> ToolResult:
        mesh = parse_mesh(self._read(file))
        lines = [f"{file}: {len(mesh.nodes)} nodes, {mesh.triangle_count} triangles, {_box(mesh.bounds)}"]
        for node in mesh.nodes[:SHOWN_NODES]:
            looks = "; ".join(list(dict.fromkeys(_look(p.material) for p in node.primitives))[:3])
            lines.append(f"{node.name!r}: {node.triangle_count} triangles, {_box(node.bounds)}, {looks}")
        return ToolResult("\n".join([*lines, *mesh.warnings]))

    def run_python(self, code: str) -> ToolResult:
        seconds = min(CODE_SECONDS, self.seconds_left)
        if seconds <= 0:
            raise ToolError("this turn's time has run out")
        ran = self.sandbox.run(code, self.folder, seconds)
        ending = f"Stopped: {ran.stopped}." if ran.stopped else f"Exit status {ran.status}."
        return ToolResult(f"{ran.output.rstrip()}\n{ending}".lstrip(), failed=ran.status != 0)

    def render(
        self, file: str | None = None, azimuth: float | None = None, elevation: float | None = None
    ) -> ToolResult:
        file = file or ("output.glb" if self._holds("output.glb") else "input.glb")
        mesh: Mesh = with_readable_textures(parse_mesh(self._read(file)))
        camera, view = self.request.camera, "with the camera of target.png"
        if azimuth is not None or elevation is not None:
            camera, view = Rig.around([mesh]).camera(azimuth or 0, elevation), "framed by its own extent"
        image = to_png(over_white(get_renderer().render(mesh, [camera])[0]))
        return ToolResult("\n".join([f"Drew {file} {view}.", *mesh.warnings]), image)

    def submit(self, file: str = "output.glb") -> ToolResult:
        data = self._read(file)
        # Side files are never looked for: their names are the model's choice, and this runs outside the sandbox.
        self.request.output.write_bytes(to_glb(parse_mesh(data)))
        self.submitted = True
        return ToolResult("Submitted.")

    def _holds(self, name: str) -> bool:
        """Only a plain file directly in the folder counts: a link could lead to what the sandbox hides."""
        return any(path.name == name and not path.is_symlink() and path.is_file() for path in self.folder.iterdir())

    def _read(self, file: str) -> memoryview:
        name = file.removeprefix("/workspace/").removeprefix("./")
        if not self._holds(name):
            raise ToolError(f"the working folder has no file {name[:80]!r}. Links and subfolders are not followed")
        return read_limited(self.folder / name)


def checked_arguments(tools: dict[str, Any], name: str, arguments: Any) -> dict[str, Any]:
    """A call's arguments, given as an object or as its JSON, once they fit the tool's schema."""
    if name not in tools:
        raise ToolError(f"there is no tool {name[:80]!r}. The tools are: {', '.join(tools)}")
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError) as error:
            raise ToolError(f"the arguments are not valid JSON: {error}") from error
    if not isinstance(arguments, dict):
        raise ToolError("the arguments must be a JSON object")
    schema = tools[name]["schema"]
    given = {key: value for key, value in arguments.items() if value is not None}
    if not set(schema["required"]) <= given.keys() <= schema["properties"].keys():
        raise ToolError(f"{name} takes these arguments: {', '.join(schema['properties'])}")
    for key, value in given.items():
        kind = schema["properties"][key]["type"]
        if not (isinstance(value, str) if kind == "string" else type(value) in (int, float) and abs(value) < 1e6):
            raise ToolError(f"{key} must be a {kind}")
    return given


def _shortened(text: str) -> str:
    half = SHOWN_CHARACTERS // 2
    text = text.encode(errors="replace").decode()
    return text if len(text) <= 2 * half else f"{text[:half]}\n[{len(text) - 2 * half} characters cut]\n{text[-half:]}"


def _box(bounds: np.ndarray) -> str:
    return "from ({:.4g}, {:.4g}, {:.4g}) to ({:.4g}, {:.4g}, {:.4g})".format(*bounds.ravel())


def _look(material: Material) -> str:
    colour = "({:.2f}, {:.2f}, {:.2f})".format(*material.base_color)
    return "textured" if material.base_color_texture else f"linear colour {colour}"
