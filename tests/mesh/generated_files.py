"""Random OBJ and PLY files, in the spellings that exporters use.

Larger polygons are flat, with UVs and colours that are linear over them, so that their triangulation is free.
"""

import struct

import numpy as np
import PIL.Image


def polygon(random):
    """(N, 3) corners, and (N, 2) coordinates in their plane. Most are concave, and quads may be bent."""
    size = random.choice([3, 3, 4, 4, 5, 6, 9, 24])
    outline = random.uniform(0.3, 1, size) * np.exp(
        2j * np.pi * (np.arange(size) + random.uniform(0, 0.4, size)) / size
    )
    if size == 4 and random.random() < 0.5:
        outline = np.roll([1, -1 + 1j, -0.3, -1 - 1j], random.integers(4))
    flat = np.column_stack([outline.real, outline.imag])
    local = np.column_stack([flat, random.normal(0, 0.05 * (size == 4), size)])
    return local @ np.linalg.qr(random.normal(size=(3, 3)))[0] + random.normal(0, 2, 3), flat


def material(random, name, folder):
    def numbers(count):
        return " ".join(f"{value:.4f}" for value in random.uniform(0.1, 1, count))

    lines = [f"newmtl {name}", f"Kd {numbers(3)}", f"illum {random.integers(1, 10)}"]
    optional = [f"Ns {random.uniform(0, 1000)}", f"Ka {numbers(3)}", f"Ks {numbers(3)}", f"Ke {numbers(3)}"]
    optional += [f"d {numbers(1)}", f"Pr {numbers(1)}", f"Pm {numbers(1)}", "Tr 0", "Ni 1.45", "# a comment"]
    lines += [line for line in optional if random.random() < 0.5]
    if random.random() < 0.6:
        file = (
            random.choice(["", "textures/", "my maps/"]) + name + random.choice([".png", " skin.png", ".tga", ".bmp"])
        )
        (folder / file).parent.mkdir(exist_ok=True)
        PIL.Image.new("RGB", (2, 2), tuple(random.integers(0, 256, 3).tolist())).save(folder / file)
        options = [f"-s {numbers(3)} ", f"-o {numbers(2)} ", "-bm 1 ", "-blendu on ", "-mm 0 1 "]
        chosen = "".join(option for option in random.permutation(options) if random.random() < 0.4)
        lines.append(f"map_Kd {chosen}{file.replace('/', chr(92)) if random.random() < 0.3 else file}")
    return lines


def write_obj(random, folder):
    """An OBJ with its side files. Returns its path."""
    library = random.choice(["a.mtl", "other name.mtl", "materials/m.mtl"])
    (folder / library).parent.mkdir(exist_ok=True)
    names = [f"m{number}" for number in range(random.integers(1, 4))]
    (folder / library).write_text(
        "\n".join(line for name in names for line in material(random, name, (folder / library).parent)) + "\n"
    )
    style, relative = random.choice([".6f", ".8e", ".9g"]), random.random() < 0.3
    lines, counts = ["# generated", f"mtllib {library}"], np.zeros(3, int)
    for number in range(random.integers(1, 4)):
        lines.append(f"o part {number}")
        coloured, form = random.random() < 0.3, random.choice(["{0}/{1}", "{0}/{1}/{2}"])
        polygons, faces = [polygon(random) for _ in range(random.integers(1, 8))], []
        colour = random.uniform(0, 1, 3)
        for points, flat in polygons:
            rows = np.hstack([points, np.tile(colour, (len(points), 1))]) if coloured else points
            for keyword, table in (("v", rows), ("vt", flat @ random.normal(size=(2, 2))), ("vn", [[0, 0, 1]])):
                lines += [" ".join([keyword, *(format(value, style) for value in row)]) for row in table]
            faces.append([counts + (k, k, 0) for k in range(len(points))])
            counts = counts + (len(points), len(points), 1)
        for index, face in enumerate(faces):
            if not index or random.random() < 0.3:
                lines += [f"g group{index}", f"usemtl {random.choice(names)}", "s off"]
            corners = [form.format(*(corner - counts if relative else corner + 1)) for corner in face]
            lines.append("f " + random.choice([" ", " ", "  ", "\t", " \\\n"]).join(corners) + random.choice(["", " "]))
    (folder / "a.obj").write_bytes(("\n".join(lines) + "\n").replace("\n", random.choice(["\n", "\r\n"])).encode())
    return folder / "a.obj"


def write_ply(random, folder):
    """A text or binary PLY. Returns its path."""
    encoding, order = [("ascii", ""), ("binary_little_endian", "<"), ("binary_big_endian", ">")][random.integers(3)]
    codes = {
        "float": "f",
        "float32": "f",
        "double": "d",
        "uchar": "B",
        "uint8": "B",
        "ushort": "H",
        "int": "i",
        "uint": "I",
    }
    real, shade = random.choice(["float", "float32", "double"]), random.choice(["uchar", "uint8", "float"])
    columns = [(name, real) for name in "xyz"]
    for names, kind in (("nx ny nz", real), ("quality", "int"), ("red green blue", shade), ("s t", "float")):
        columns += [(name, kind) for name in names.split()] if random.random() < 0.6 else []
    length, index, flags = (
        random.choice(["uchar", "int"]),
        random.choice(["int", "uint", "ushort"]),
        random.random() < 0.3,
    )
    vertices, faces = [], []
    for _ in range(random.integers(1, 12)):
        points, flat = polygon(random)
        colour = random.uniform(0, 1, 3) if shade == "float" else random.integers(0, 256, 3)
        faces.append([(len(points), length), *((len(vertices) + k, index) for k in range(len(points)))])
        faces[-1] += [(7, "uchar")] if flags else []
        for point, uv in zip(points, flat):
            values = dict(zip(["x", "y", "z", "red", "green", "blue", "s", "t", "nz"], [*point, *colour, *uv, 1]))
            vertices.append([(values.get(name, 0), kind) for name, kind in columns])
    header = ["ply", f"format {encoding} 1.0", "comment generated", f"element vertex {len(vertices)}"]
    header += [f"property {kind} {name}" for name, kind in columns]
    header += [
        f"element face {len(faces)}",
        f"property list {length} {index} {random.choice(['vertex_indices', 'vertex_index'])}",
    ]
    header += ["property uchar flags", "end_header\n"] if flags else ["end_header\n"]
    if order:
        body = b"".join(struct.pack(order + codes[kind], value) for row in vertices + faces for value, kind in row)
    else:
        body = "".join(" ".join(str(value) for value, _ in row) + "\n" for row in vertices + faces).encode()
    (folder / "a.ply").write_bytes("\n".join(header).encode() + body)
    return folder / "a.ply"
