"""From a result to pixels: finding the scored meshes, marking what they changed, and drawing them."""
