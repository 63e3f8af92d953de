"""The process that holds a Python method: it loads the callable once, and then serves requests."""

import os
import pickle
import sys
import traceback
from pathlib import Path

from edithero_data.core.callables import load_callable
from edithero_data.core.files import read_json, write_json
from edithero_data.mesh import Mesh, to_glb
from edithero_data.rollout.faults import MethodError, classify
from edithero_data.rollout.process.exchange import COUNTS, FAULTS
from edithero_data.rollout.request import Editor, Request


def deliver(result: object, request: Request) -> Path:
    """The file that holds what a callable returned: nothing, a path, a GLB's bytes, a Mesh or a trimesh object."""
    if result is None:
        return request.output
    if isinstance(result, str | os.PathLike):
        return Path(result).absolute()
    if isinstance(result, Mesh):
        result = to_glb(result)
    elif hasattr(result, "export"):
        result = result.export(file_type="glb")
    if not isinstance(result, bytes):
        raise MethodError(f"invalid output: returned {type(result).__name__}, not a path, bytes or a mesh")
    request.output.write_bytes(result)
    return request.output


def serve(function: Editor) -> None:
    # A method that asks a question must get an error, and not the next request.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for line in requests:
        fields = read_json(os.fsdecode(line[:-1]))
        request = Request.from_json(fields)
        try:
            reply = {"output": str(deliver(function(request), request))}
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            fault = classify(error)
            reply = {key: str(fault) or type(fault).__name__ for key, kind in FAULTS.items() if isinstance(fault, kind)}
        write_json(fields["reply"], {**reply, **{name: int(getattr(request.usage, name)) for name in COUNTS}})


if __name__ == "__main__":
    sys.path[:], pickled = pickle.loads(Path(sys.argv.pop()).read_bytes())
    target = pickle.loads(pickled)
    serve(load_callable(target) if isinstance(target, str) else target)
