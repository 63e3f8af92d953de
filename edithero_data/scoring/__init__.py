"""The protocol, submissions, metrics and aggregates."""
