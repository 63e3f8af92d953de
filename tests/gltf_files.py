"""glTF documents written without the package's writer."""

import base64

import numpy as np

TRIANGLE = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
MESHOPT = (
    "a00000013c000000ffff013c0000007e7d0000010c000000ff010c0000007e00000000000000000000000000000000000000"
    "0000000000000000000000000000000000"
)
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def add_view(gltf, data, **extra):
    uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    gltf["buffers"].append({"byteLength": len(data), "uri": uri})
    gltf["bufferViews"].append({"buffer": len(gltf["buffers"]) - 1, "byteLength": len(data), **extra})
    return len(gltf["bufferViews"]) - 1


def add_accessor(gltf, values, **extra):
    values = values.reshape(len(values), -1)
    spec = {"componentType": COMPONENTS[values.dtype.name], "count": len(values), "type": TYPES[values.shape[1]]}
    gltf["accessors"].append({"bufferView": add_view(gltf, values.tobytes()), **spec, **extra})
    return len(gltf["accessors"]) - 1


def primitive_of(gltf):
    return gltf["meshes"][0]["primitives"][0]


def triangle_gltf(positions=TRIANGLE, image=None, **accessor):
    gltf = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
    gltf["meshes"] = [{"primitives": [{"attributes": {"POSITION": add_accessor(gltf, positions, **accessor)}}]}]
    gltf |= {"nodes": [{"mesh": 0}], "scenes": [{"nodes": [0]}]}
    if image is not None:
        primitive_of(gltf)["attributes"]["TEXCOORD_0"] = add_accessor(gltf, TRIANGLE[:, :2])
        primitive_of(gltf)["material"] = 0
        gltf["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]
        gltf |= {"textures": [{"source": 0}], "images": [{"uri": image}]}
    return gltf


def sparse():
    gltf = triangle_gltf()
    where = {"bufferView": add_view(gltf, bytes([2])), "componentType": 5121}
    values = {"bufferView": add_view(gltf, np.float32([0, 5, 0]).tobytes())}
    gltf["accessors"][0]["sparse"] = {"count": 1, "indices": where, "values": values}
    return gltf


def interleaved():
    gltf = triangle_gltf()
    view = add_view(gltf, np.hstack([np.float32([[0, 0, 1]] * 3), TRIANGLE]).tobytes(), byteStride=24)
    gltf["accessors"].append(gltf["accessors"][0] | {"bufferView": view})
    gltf["accessors"][0] |= {"bufferView": view, "byteOffset": 12}
    primitive_of(gltf)["attributes"]["NORMAL"] = 1
    return gltf


def morphed():
    gltf = triangle_gltf()
    primitive_of(gltf)["targets"] = [{"POSITION": add_accessor(gltf, 2 * TRIANGLE)}]
    gltf["meshes"][0]["weights"] = [0.5]
    return gltf


def skinned():
    """The third vertex follows a joint that is outside the scene, 3 up. The mesh's own move does not count."""
    gltf = triangle_gltf()
    primitive_of(gltf)["attributes"] |= {
        "JOINTS_0": add_accessor(gltf, np.uint8([[0, 9, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]])),
        "WEIGHTS_0": add_accessor(gltf, np.uint8([[255, 0, 0, 0]] * 3), normalized=True),
    }
    gltf["nodes"] = [{"mesh": 0, "skin": 0, "translation": [9, 9, 9]}, {"children": [2]}, {"translation": [0, 3, 0]}]
    gltf["skins"] = [{"joints": [1, 2], "inverseBindMatrices": add_accessor(gltf, np.float32([np.eye(4)] * 2))}]
    return gltf


def instanced(count=2):
    gltf = triangle_gltf()
    moves = add_accessor(gltf, np.arange(count, dtype=np.float32)[:, None] * np.float32([0, 0, 1]))
    gltf["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": moves}}}
    return gltf


def draco():
    import DracoPy

    gltf = triangle_gltf()
    data = DracoPy.encode(TRIANGLE, np.uint32([[0, 1, 2]]), preserve_order=True)
    del gltf["accessors"][0]["bufferView"]
    packed = {"bufferView": add_view(gltf, data), "attributes": {"POSITION": 0}}
    primitive_of(gltf)["extensions"] = {"KHR_draco_mesh_compression": packed}
    return gltf


def meshopt():
    """TRIANGLE as meshoptimizer's encoder packs it."""
    gltf = triangle_gltf()
    data = bytes.fromhex(MESHOPT)
    packed = gltf["bufferViews"][add_view(gltf, data)] | {"count": 3, "byteStride": 12, "mode": "ATTRIBUTES"}
    gltf["bufferViews"][0]["extensions"] = {"EXT_meshopt_compression": packed}
    del gltf["buffers"][0]["uri"]
    return gltf
