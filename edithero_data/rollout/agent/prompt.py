"""What the model is told. A run records a hash of this, so any change here makes a new method."""

from typing import Any

from edithero_data.core.fingerprints import fingerprint

_TASK = """\
You edit a 3D model through a series of instructions, one per turn, by writing Python. Each turn starts from the model \
that you submitted in the turn before, so your mistakes carry over.

You are judged on two things: whether the requested change is made, in the right place and at the right size, and \
whether everything else stays exactly as it was.

The working folder is new each turn. It holds:
- input.glb, the current model. Axes are glTF's, with +Y up.
- target.png, a picture of the wanted result. Its lighting may differ from your renders.
- camera.json, the camera of that picture. With q = point - eye and depth = -q.back, a point appears at column \
size/2 + focal * q.right / depth and row size/2 - focal * q.up / depth.

Rules:
- Never recentre, rescale or rotate the whole model, and keep the geometry and materials of parts that are not edited.
- Build new parts and textures in code. There is no network and there are no assets to load.
- Keep parts as separate named nodes. With trimesh, load with trimesh.load_scene(name, process=False), and never merge \
the scene into one mesh, which loses colours. Set metallicFactor on new materials, since glTF's default is full metal.
- Each run_python call is a new process. Only files last between calls. Libraries: {libraries}.
- Save your work as output.glb, check it, and call submit."""

SYSTEM = f"""{_TASK} If a budget runs out first, output.glb is taken as it is; \
if there is none, this turn and all later ones fail.

Each turn allows {{calls}} replies, {{tokens}} tokens and {{seconds:g}} seconds."""

TURN = "Turn {turn}. Instruction: {instruction}"
EARLIER = "Earlier instructions, oldest first:\n{instructions}"
NUDGE = "Use a tool to go on, or call submit if output.glb is ready."
LEFT = "[{calls} replies and {seconds:.0f} s left]"

_FILE = {"type": "string", "description": "A GLB in the working folder."}


def _tool(description: str, required: list[str], **properties: Any) -> dict[str, Any]:
    return {"description": description, "schema": {"type": "object", "properties": properties, "required": required}}


TOOLS = {
    "inspect": _tool("List a model's nodes, with their boxes and materials. Default: input.glb.", [], file=_FILE),
    "run_python": _tool(
        "Run a script in the working folder, and see what it prints.", ["code"], code={"type": "string"}
    ),
    "render": _tool(
        "Draw a model with the camera of target.png, or from the given angles. Default: output.glb, else input.glb.",
        [],
        file=_FILE,
        azimuth={"type": "number", "description": "Degrees: 0 looks from +X, and 90 from -Z."},
        elevation={"type": "number", "description": "Degrees above the horizon."},
    ),
    "submit": _tool("Hand in the edited model and end the turn. Default: output.glb.", [], file=_FILE),
}

# For an outside agent, which asks for each turn itself and has no budgets.
CLIENT_RULES = f"""{_TASK}
- Reach the working folder only through these tools. Do not look for the benchmark's data on this machine.

Call get_turn to begin, and again after each submit, until it says that no turn is left."""

CLIENT_TOOLS = {
    "get_turn": _tool("Get the instruction and target picture of the turn to play. It is safe to repeat.", []),
    **TOOLS,
    "give_up": _tool(
        "Fail this turn and all later ones of its chain. Submitting input.glb unchanged costs only this turn.",
        ["reason"],
        reason={"type": "string"},
    ),
}


def version() -> str:
    return fingerprint([SYSTEM, TURN, EARLIER, NUDGE, LEFT, _FILE, TOOLS])[:16]
