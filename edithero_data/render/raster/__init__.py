"""The default renderer: a rasterizer in compiled kernels."""
