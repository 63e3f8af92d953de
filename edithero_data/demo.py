"""The demonstration: the starter set, the baselines, their scores and a report."""
