"""Selecting by licence. Licences are free text, as their sources spell them."""

import re
from collections.abc import Iterable

from edithero_data.core.errors import EditHeroError

COMMERCIAL, UNKNOWN = "commercial", "unknown"


def is_non_commercial(license: str | None) -> bool:
    return bool(re.search(r"(?<![a-z])nc(?![a-z])|non.?commercial", (license or "").lower()))


def matching_licenses(wanted: Iterable[str], present: Iterable[str | None]) -> set[str | None]:
    """Those of `present` that are named, whatever the case and punctuation. A name that matches none is an error.

    "unknown" names a missing licence, and "commercial" every CC0, CC BY or public-domain one that is not NC.
    """
    known, chosen = set(present), set()
    for name in wanted:
        if _plain(name) == COMMERCIAL:
            found = {license for license in known if _is_commercial(license)}
        else:
            found = {license for license in known if _plain(license or UNKNOWN) == _plain(name)}
        if not found:
            choices = ", ".join(sorted(repr(license or UNKNOWN) for license in known))
            raise EditHeroError(f"Nothing has the licence {name!r}. The licences here: {choices}.")
        chosen |= found
    return chosen


def _is_commercial(license: str | None) -> bool:
    # A licence that we cannot read is not assumed to allow anything.
    open_terms = re.match(r"cc0|ccby|ccattribution|by(sa|nd)?$|publicdomain", _plain(license or ""))
    return bool(open_terms) and not is_non_commercial(license)


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
