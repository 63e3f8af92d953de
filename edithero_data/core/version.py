"""The package version, which every dataset, run and result records."""

__version__ = "0.2.0"
