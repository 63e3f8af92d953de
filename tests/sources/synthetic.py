"""Invented releases in the authors' layout. As in the real one, trimesh writes the states and their signatures."""

import hashlib
import io
import json
import shutil
import tarfile

import numpy as np
import PIL.Image
import PIL.ImageDraw
import trimesh

from edithero_data.core.files import write_bytes, write_json

CHAINS = ("A/host0_s0", "X/host1_s0", "X/host2_s0")
VIEWS = ("view0_cond.png", "view1_heldout.png", "view2_heldout.png", "view3_heldout.png")
TURNS = [
    ("add", "Put a flag on top.", "在顶部加一面旗。", ["slot_add01_flag"]),
    ("retexture", "Paint the body.", "给车身上色。", ["slot_body"]),
    ("replace", "Swap the wheel.", "更换车轮。", ["slot_wheel"]),
    ("remove", "Take the flag away.", "拿走旗子。", ["slot_add01_flag"]),
]


def picture(seed, size=8, mode="RGB"):
    pixels = np.random.default_rng(seed).integers(0, 256, (size, size, 4), np.uint8)
    return PIL.Image.fromarray(pixels).convert(mode)


def png(seed, mode="RGBA"):
    out = io.BytesIO()
    picture(seed, 12, mode).save(out, "PNG")
    return out.getvalue()


def blob(seed, paint=None, detail=1):
    """A textured lump whose shape depends on `seed` and whose texture on `paint`."""
    rng = np.random.default_rng(seed)
    mesh = trimesh.creation.icosphere(detail)
    mesh.vertices *= rng.uniform(0.4, 1, (len(mesh.vertices), 1)) * rng.uniform(0.3, 1, 3)
    mesh.vertices = mesh.vertices.astype(np.float32)
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=picture(seed if paint is None else paint))
    mesh.visual = trimesh.visual.TextureVisuals(uv=rng.random((len(mesh.vertices), 2)), material=material)
    return mesh


def pose(scale=1.0, shift=(0, 0, 0)):
    return trimesh.transformations.scale_and_translate(scale, shift)


def placed(mesh, matrix):
    return mesh.copy().apply_transform(matrix)


def glb(nodes):
    scene = trimesh.Scene()
    for name, mesh in nodes.items():
        scene.add_geometry(mesh, node_name=name, geom_name=name)
    return scene.export(file_type="glb")


def signatures(data):
    scene = trimesh.load_scene(io.BytesIO(data), file_type="glb", process=False)
    return {
        name: {
            "nv": len(mesh.vertices),
            "vs": round(float(np.abs(mesh.vertices).sum()), 4),
            "bc": hashlib.sha1(mesh.visual.material.baseColorTexture.convert("RGBA").tobytes()).hexdigest()[:12],
        }
        for name, mesh in scene.geometry.items()
    }


def write_release(root, chains=CHAINS, detail=1, states_only=False):
    """Each chain adds a flag, paints the body, swaps the wheel (which carries the flag along) and removes the flag."""
    data, index, captions = (
        root / "data",
        [],
        {"donor": {"object": None, "parts": {"3": ["red flag", "A small flag."]}}},
    )
    flag, wheel = blob(1, detail=detail), blob(2, detail=detail)
    flag_pose, wheel_pose, carried = pose(0.5, (0, 1, 0)), pose(0.4, (1, 0, 0)), pose(1, (0.25, 0, 0))
    parts = {"partverse_xl/donor/3": flag, "partverse_xl/donor/4": blob(3), "hy3d/maker/0": wheel}
    for number, id in enumerate(chains):
        host, seed = f"host{number}", 100 + 10 * number
        states = [{"slot_body": blob(seed, detail=detail), "slot_wheel": placed(blob(seed + 1), wheel_pose)}]
        parts |= {f"partverse_xl/{host}/{pid}": mesh for pid, mesh in enumerate(states[0].values())}
        captions[host] = {"object": ["toy cart", "A cart."], "parts": {"0": ["cart body", "The body."]}}
        states.append(states[-1] | {"slot_add01_flag": placed(flag, flag_pose)})
        states.append(states[-1] | {"slot_body": blob(seed, seed + 2, detail)})
        moved = placed(flag, carried @ flag_pose)
        states.append(states[-1] | {"slot_wheel": placed(wheel, wheel_pose), "slot_add01_flag": moved})
        states.append({name: mesh for name, mesh in states[-1].items() if name != "slot_add01_flag"})
        files = [glb(state) for state in states]
        for turn, file in enumerate(files):
            write_bytes(data / "states" / id / f"turn{turn:02d}.glb", file)
        index.append(
            {
                "chain": id,
                "host_uid": host,
                "n_turns": len(TURNS),
                "operations": [turn[0] for turn in TURNS],
                "instructions": [turn[1] for turn in TURNS],
                "license_class": "CC BY-NC" if number == 1 else "CC BY / CC0",
                "a_new_key": number,
            }
        )
        if states_only:
            continue
        for turn, (view, name) in ((turn, view) for turn in range(len(files)) for view in enumerate(VIEWS)):
            write_bytes(data / "renders" / id / f"turn{turn:02d}" / name, png([seed, turn, view]))
            if turn:
                write_bytes(data / "part_masks" / id / f"turn{turn:02d}" / f"edit_{name}", png([turn, view], "1"))
        write_json(data / "part_masks" / id / "masks.json", {"turns": [{"nodes": turn[3]} for turn in TURNS]})
        records = [
            {"op": "add", "slot": "add01_flag", "added_oid": "donor", "added_pid": 3, "transform": flag_pose.tolist()},
            {"op": "retexture", "slot": "body", "prompt": "confetti", "added_oid": "", "added_pid": ""},
            {"glb_node": "slot_wheel", "ds": "hy3d", "added_oid": "maker", "added_pid": "0"}
            | {"transform_affine": wheel_pose.tolist(), "dependent_transforms": {"slot_add01_flag": carried.tolist()}},
            {"op": "remove", "slot": "add01_flag"},
        ]
        recipe = {
            "place_report": [r | {"turn": n + 1, "instruction_zh": TURNS[n][2]} for n, r in enumerate(records)],
            "turn00_manifest": {
                "host_oid": host,
                "nodes": {"slot_body": {"pids": ["0"]}, "slot_wheel": {"pids": ["1"]}},
            },
            "checks": {f"turn{turn:02d}": signatures(file) for turn, file in enumerate(files)},
            "provenance": {"note": "invented", "assets": [{"role": "host", "objaverse_uid": host}]},
        }
        for name, value in recipe.items():
            write_json(data / "recipes" / id / f"{name}.json", value)
    frame = {
        "frame_center": [0.1, -0.2, 0.3],
        "frame_diag": 3.0,
        "distance": 1.476148,
        "start_az": 125,
        "elevation": 25,
    }
    write_json(data / "chains.json", index)
    write_json(data / "cameras.json", {id: {"frame": frame | {"normalize": "none"}} for id in chains})
    if not states_only:
        for name, mesh in parts.items():
            write_bytes(data / "parts" / f"{name}.glb", glb({"part": mesh}))
        write_json(data / "captions" / "captions_qwen3.json", captions)
        write_json(data / "captions" / "hy3d_captions.json", {"maker": {"0": {"cap": "spoked wheel", "bbox": []}}})
        rows = ["uid,author,license,chains", f"donor,Donor's author,CC BY 4.0,{' '.join(chains)}"]
        rows += [f"host1,Host's author,CC BY-NC 4.0,{' '.join(chains[1:2])}"]
        write_bytes(root / "ATTRIBUTION.csv", "\n".join(rows).encode())
        write_bytes(root / "LICENSE-DATA.md", b"Invented data.\n")
    return root


def draw_pictures(root, size=96, y_up=False, clockwise=False, lens=50):
    """Redraw the renders and masks from the states and cameras, with no code of the package.

    By default, the cameras are read as the authors' engine defines them.
    """
    data = root / "data"
    for id, rig in json.loads((data / "cameras.json").read_bytes()).items():
        frame, files = rig["frame"], sorted((data / "states" / id).glob("turn*.glb"))
        named = [
            [],
            *(turn["nodes"] for turn in json.loads((data / "part_masks" / id / "masks.json").read_bytes())["turns"]),
        ]
        states = [trimesh.load_scene(file, process=False).geometry for file in files]
        x, y, z = frame["frame_center"]
        target = np.array((x, y, z) if y_up else (x, z, -y))
        for view, name in enumerate(VIEWS):
            a, e = np.radians([frame["start_az"] + (-90 if clockwise else 90) * view, frame["elevation"]])
            back, right = (
                np.array([np.cos(e) * np.cos(a), np.sin(e), -np.cos(e) * np.sin(a)]),
                [-np.sin(a), 0, -np.cos(a)],
            )
            eye, axes = target + frame["frame_diag"] * frame["distance"] * back, [right, np.cross(back, right), -back]
            drawn = [_painted(state, eye, np.array(axes), size, lens) for state in states]
            for turn, (slots, alpha) in enumerate(drawn):
                PIL.Image.merge("RGBA", [alpha] * 4).save(data / "renders" / id / f"turn{turn:02d}" / name)
                if turn:
                    mask = np.isin(slots, named[turn]) | np.isin(drawn[turn - 1][0], named[turn])
                    PIL.Image.fromarray(mask).save(data / "part_masks" / id / f"turn{turn:02d}" / f"edit_{name}")
    return root


def _painted(state, eye, axes, size, lens, fine=5):
    """Each pixel's slot name, and a picture of the coverage. Far triangles are painted first, at a finer grid."""
    side, triangles = size * fine, []
    for number, mesh in enumerate(state.values(), 1):
        q = (mesh.triangles - eye) @ axes.T
        corners = side / 2 - 0.5 + side * lens / 36 * q[..., :2] * (1, -1) / q[..., 2:]
        triangles += [
            (-depth, number, points)
            for depth, points in zip(q[..., 2].mean(1), corners.round().reshape(-1, 6).tolist())
        ]
    image = PIL.Image.new("L", (side, side))
    pen = PIL.ImageDraw.Draw(image)
    for _, number, points in sorted(triangles):
        pen.polygon(points, fill=number)
    slots = np.array(["", *state])[np.asarray(image)[fine // 2 :: fine, fine // 2 :: fine]]
    return slots, image.point(lambda number: 255 if number else 0).reduce(fine)


def pack(root):
    """Replace the folders in data/<kind>/ by one tar each."""
    for folder in sorted(path for path in root.glob("data/*/*") if path.is_dir()):
        with tarfile.open(folder.with_suffix(".tar"), "w") as tar:
            tar.add(folder, folder.relative_to(root).as_posix())
        shutil.rmtree(folder)
    return root


def edit_json(path, change):
    value = json.loads(path.read_bytes())
    change(value)
    write_json(path, value)


def chain_hashes(dataset):
    """From the rebuilt meshes, not the stored hashes."""
    return {chain.id: [chain.hash, *(state.hash for state in chain.states())] for chain in dataset}


def contents(folder):
    """Every file of a dataset but the local fingerprints."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".imported.json")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
