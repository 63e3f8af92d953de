"""The words for parts and edits."""
