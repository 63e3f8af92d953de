"""The scores of one turn."""
