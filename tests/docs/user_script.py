"""What a user might write. It is type-checked with every use of `Any` forbidden, and never run."""

from pathlib import Path

import edithero_data


def keep(request: edithero_data.Request) -> Path:
    print(request.instruction.upper(), request.camera.size + 1)
    return request.mesh


data = edithero_data.load("edithero")
chain = data[data.ids()[0]]
triangles: int = chain.state(1).mesh.triangle_count
run = edithero_data.run(keep, data=data, out="runs/keep", chains=[chain.id])
result = edithero_data.score(run, data=data, out="results/keep")
mean: float | None = result.summary["strict"]["IF"]
print(chain.turns[0].instruction.upper(), triangles, mean, run.summary().upper())
