"""Imports the authors' release."""

from edithero_data.sources.official.importer import ImportSummary, import_release

__all__ = ["ImportSummary", "import_release"]
