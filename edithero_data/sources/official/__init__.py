"""Imports the authors' release."""

from edithero_data.sources.official.importer import import_release
from edithero_data.sources.official.summary import ImportSummary

__all__ = ["ImportSummary", "import_release"]
