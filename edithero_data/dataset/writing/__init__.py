"""Writing and extending datasets."""
