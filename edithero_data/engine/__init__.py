"""Turns a folder of models into checked edit chains."""
