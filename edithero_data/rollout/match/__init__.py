"""An editor that compares its own render with the target image, and uses no language model."""
