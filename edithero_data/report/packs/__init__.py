"""Packs: a result with its outputs and its method's record, in one zip that anyone can score again."""
