"""What identifies a method, so that a run never mixes two versions of it."""
