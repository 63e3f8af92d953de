"""Plots, contact sheets, animations and the qualitative figure."""
