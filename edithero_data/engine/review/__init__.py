"""A local page on which a person accepts, flags and repairs the turns of built chains."""

from edithero_data.engine.review.server import ReviewServer, review
from edithero_data.engine.review.session import Review

__all__ = ["Review", "ReviewServer", "review"]
