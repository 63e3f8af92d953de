"""Voxels, samples, neighbours and contacts: compiled kernels on plain arrays."""
