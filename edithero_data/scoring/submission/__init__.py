"""From a method's files to meshes in the chain's frame."""
