"""`edit_score` and `overall`, by which methods rank. docs/protocol.md defines them."""
