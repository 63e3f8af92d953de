"""The process that holds a Python method: it loads the callable once, and then serves requests."""

import os
import pickle
import sys
import traceback
from pathlib import Path
from typing import Any

from edithero_data.core.callables import load_callable
from edithero_data.core.errors import MeshError
from edithero_data.core.files import read_json, write_json
from edithero_data.mesh import as_mesh, to_glb
from edithero_data.mesh.convert import MeshTypeError
from edithero_data.rollout.faults import MethodError, SetupError, classify
from edithero_data.rollout.process.exchange import COUNTS, FAULTS
from edithero_data.rollout.request import Editor, Request


def describe(result: Any, request: Request) -> dict[str, object]:
    """The reply for what a callable returned. A mesh in memory is written to a file, for the runner to read."""
    if isinstance(result, str | os.PathLike):
        return {"output": str(Path(result).absolute())}
    warnings: tuple[str, ...] = ()
    if isinstance(result, bytes):
        request.output.write_bytes(result)
    elif result is not None:
        try:
            mesh = as_mesh(result)
            glb, warnings = to_glb(mesh), mesh.warnings
        except MeshTypeError as error:
            raise SetupError(str(error)) from error
        except MeshError as error:
            raise MethodError(f"invalid output: {error}") from error
        request.output.write_bytes(glb)
    return {"output": str(request.output), "warnings": warnings}


def serve(function: Editor) -> None:
    # A method that asks a question must get an error, and not the next request.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for line in requests:
        fields = read_json(os.fsdecode(line[:-1]))
        request = Request.from_json(fields)
        try:
            reply = describe(function(request), request)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            fault = classify(error)
            reply = {key: str(fault) or type(fault).__name__ for key, kind in FAULTS.items() if isinstance(fault, kind)}
        write_json(fields["reply"], {**reply, **{name: int(getattr(request.usage, name)) for name in COUNTS}})


if __name__ == "__main__":
    sys.path[:], pickled = pickle.loads(Path(sys.argv.pop()).read_bytes())
    target = pickle.loads(pickled)
    serve(load_callable(target) if isinstance(target, str) else target)
