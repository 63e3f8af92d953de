"""The dataset format: reading, writing and rebuilding states."""
