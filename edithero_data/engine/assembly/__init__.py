"""States as solids that touch, and the checks on them."""
