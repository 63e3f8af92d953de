"""Run by Blender's Python: exports each listed GLB as an OBJ with polygons and textures, and as a PLY."""

import os
import sys
from pathlib import Path

import bpy  # isort: skip (it provides bmesh)
import bmesh

out = Path(sys.argv[1]).parent
for number, path in enumerate(Path(sys.argv[1]).read_text().splitlines()):
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.meshes, *bpy.data.materials, *bpy.data.images])
    bpy.ops.import_scene.gltf(filepath=path, merge_vertices=True)
    folder = out / str(number)
    (folder / "my textures").mkdir(parents=True)
    for index, image in enumerate(bpy.data.images):
        image.scale(16, 16)
        image.filepath_raw, image.file_format = str(folder / f"my textures/{index}.png"), "PNG"
        image.save()
        image.unpack(method="REMOVE")
    for mesh in bpy.data.meshes:  # flat faces become quads and larger polygons, many of them concave
        faces = bmesh.new()
        faces.from_mesh(mesh)
        edges = faces.edges[:]
        bmesh.ops.dissolve_limit(faces, angle_limit=1e-4, edges=edges, delimit={"NORMAL", "MATERIAL", "UV"})
        faces.to_mesh(mesh)
    bpy.ops.wm.obj_export(
        filepath=str(folder / "a.obj"), path_mode="RELATIVE", export_colors=True, export_pbr_extensions=number % 2 == 0
    )
    bpy.ops.wm.ply_export(filepath=str(folder / "a.ply"), ascii_format=number % 2 == 0, export_uv=False)
os._exit(0)  # bpy can crash while the interpreter shuts down
