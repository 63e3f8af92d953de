"""Run by Blender's Python: saves the world-space triangles of each listed glTF file, as its importer reads them."""

import os
import sys
from pathlib import Path

import bpy
import numpy as np

folder = Path(sys.argv[1])
for number, path in enumerate((folder / "files.txt").read_text("utf-8").splitlines()):
    bpy.data.batch_remove(
        [*bpy.data.objects, *bpy.data.meshes, *bpy.data.materials, *bpy.data.images, *bpy.data.actions]
    )
    bpy.ops.import_scene.gltf(filepath=path, guess_original_bind_pose=False, disable_bone_shape=True)
    triangles = []
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        if instance.object.type == "MESH":
            mesh = instance.object.data
            points, faces = np.empty((len(mesh.vertices), 3)), np.empty((len(mesh.loop_triangles), 3), np.int32)
            mesh.vertices.foreach_get("co", points.ravel())
            mesh.loop_triangles.foreach_get("vertices", faces.ravel())
            matrix = np.array(instance.matrix_world)
            x, y, z = (points @ matrix[:3, :3].T + matrix[:3, 3]).T
            triangles.append(np.column_stack([x, z, -y])[faces])
    np.save(folder / f"{number}.npy", np.concatenate(triangles))
os._exit(0)  # bpy can crash while the interpreter shuts down
