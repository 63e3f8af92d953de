"""Proposing, replaying and repairing edits."""
