"""Runs a method on its own output, turn after turn."""
