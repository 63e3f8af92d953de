"""A language model that edits by writing code."""
