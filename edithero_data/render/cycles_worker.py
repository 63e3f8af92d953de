"""The functions that `cycles` calls in its helper process, whose Python has bpy and perhaps not this package."""

import os
from typing import Any

import bpy
from mathutils import Matrix  # it comes with bpy

SAMPLES, BOUNCES, STRENGTH = 24, 12, 1.6  # the official settings
BUNDLED_LIGHT = "studio.exr"  # Blender's own; the official light has the same name but is another picture
Z_UP = ((1, 0, 0, 0), (0, 0, -1, 0), (0, 1, 0, 0), (0, 0, 0, 1))  # from glTF's axes to Blender's


def set_up(hdri: str | None) -> tuple[str, str]:
    """Returns Blender's version and the device that it will use."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.render.film_transparent = True
    scene.render.image_settings.color_mode = "RGBA"
    scene.view_settings.view_transform = "Standard"
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = SAMPLES, BOUNCES, True
    device = choose_device()
    scene.cycles.device = "CPU" if device == "CPU" else "GPU"
    scene.cycles.denoiser = "OPTIX" if device == "OPTIX" else "OPENIMAGEDENOISE"

    bundled = os.path.join(bpy.utils.system_resource("DATAFILES"), "studiolights", "world", BUNDLED_LIGHT)
    image = bpy.data.images.load(hdri or bundled)
    if not image.size[0]:  # Blender would light the scene pink and carry on
        raise ValueError(f"{hdri} is not an image that Blender can read")
    scene.world = bpy.data.worlds.new("light")
    scene.world.use_nodes = True
    tree = scene.world.node_tree
    environment = tree.nodes.new("ShaderNodeTexEnvironment")
    environment.image = image
    tree.links.new(environment.outputs["Color"], tree.nodes["Background"].inputs["Color"])
    tree.nodes["Background"].inputs["Strength"].default_value = STRENGTH

    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.collection.objects.link(scene.camera)
    return ".".join(map(str, bpy.app.version)), device


def choose_device() -> str:
    preferences = bpy.context.preferences.addons["cycles"].preferences
    offered = [kind for kind, *_ in preferences.get_device_types(bpy.context)]
    for kind in ("OPTIX", "CUDA", "METAL"):
        devices = preferences.get_devices_for_type(kind) if kind in offered else []
        if any(device.type == kind for device in devices):
            preferences.compute_device_type = kind
            for device in devices:
                device.use = device.type == kind
            return kind
    return "CPU"


def render(folder: str, views: list[dict[str, Any]]) -> None:
    scene = bpy.context.scene
    # What Cycles keeps between views must go, or a new texture at an old one's address shows the old pixels.
    scene.render.use_persistent_data = False
    bpy.data.batch_remove([item for item in bpy.data.objects if item != scene.camera])
    bpy.data.orphans_purge(do_recursive=True)
    bpy.ops.import_scene.gltf(filepath=os.path.join(folder, "mesh.glb"), loglevel=50)
    scene.render.use_persistent_data = True
    for index, view in enumerate(views):
        scene.camera.matrix_world = Matrix(Z_UP) @ Matrix(view["pose"])
        lens = scene.camera.data
        lens.angle, lens.clip_start, lens.clip_end = view["fov"], view["near"], view["near"] * 1e9
        scene.render.resolution_x = scene.render.resolution_y = view["size"]
        scene.render.filepath = os.path.join(folder, f"{index}.png")
        bpy.ops.render.render(write_still=True)
