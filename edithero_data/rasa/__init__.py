"""Reference-free evaluation of attribute edits."""
