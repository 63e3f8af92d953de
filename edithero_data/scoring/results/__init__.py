"""Rows, summaries and their files."""
