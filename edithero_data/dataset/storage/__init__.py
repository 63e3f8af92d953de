"""A dataset's files: their schemas, their shards and where they are."""
