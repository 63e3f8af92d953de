"""OBJ with MTL, PLY and STL, read as Blender and MeshLab read them."""
