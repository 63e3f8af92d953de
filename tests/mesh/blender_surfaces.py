"""Run by Blender's Python: saves each listed OBJ or PLY file as its importer reads it, a row for each corner."""

import os
import sys
from pathlib import Path

import bpy
import numpy as np


def look(material, uv):
    """The texture coordinates, then the base colour, alpha, roughness, metal and glow."""
    if material is None:
        return [*uv, 1, 1, 1, 1, 1, 0, 0, 0, 0]
    inputs = next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED").inputs
    colour = inputs["Base Color"].default_value[:3]
    for link in inputs["Base Color"].links:
        colour = link.from_node.image.pixels[:3]
        for vector in link.from_node.inputs["Vector"].links:
            mapping = vector.from_node.inputs
            uv = np.array(uv) * mapping["Scale"].default_value[:2] + mapping["Location"].default_value[:2]
    # Blender 4.2 reads Ke but leaves its strength at 0, though its exporter writes the product. White is its default.
    glow = np.array(inputs["Emission Color"].default_value[:3]) % 1
    return [*uv, *colour, *(inputs[name].default_value for name in ("Alpha", "Roughness", "Metallic")), *glow]


for path in Path(sys.argv[1]).read_text().splitlines():
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.meshes, *bpy.data.materials, *bpy.data.images])
    (bpy.ops.wm.obj_import if path.endswith(".obj") else bpy.ops.wm.ply_import)(filepath=path)
    rows = []
    for mesh in bpy.data.meshes:
        for triangle in mesh.loop_triangles:
            material = mesh.materials[triangle.material_index] if mesh.materials else None
            for vertex, loop in zip(triangle.vertices, triangle.loops):
                tint = mesh.color_attributes[0].data[vertex].color[:3] if mesh.color_attributes else (1, 1, 1)
                uv = mesh.uv_layers[0].data[loop].uv if mesh.uv_layers else (0, 0)
                rows.append([*mesh.vertices[vertex].co, *tint, *look(material, uv)])
    np.save(f"{path}.npy", rows)
os._exit(0)  # bpy can crash while the interpreter shuts down
