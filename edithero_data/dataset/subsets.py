"""Named choices of chains: `mini`, for methods that are too costly to run on everything, or a file of ids."""

import difflib
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, as_record, read_json
from edithero_data.core.spreadsheet import read_cells
from edithero_data.dataset.chain import FAMILIES, OPERATIONS
from edithero_data.dataset.reader import Dataset, Names

MINI = "mini"
# Published results name this subset, so neither these sizes nor the way of choosing may change.
_MOST_CHAINS, _FEWEST_CHAINS = 55, 12
_LIKE_AN_ID = re.compile(rf"[{''.join(FAMILIES)}][/\\].", re.IGNORECASE)


class Selection(NamedTuple):
    ids: list[str]  # sorted
    subset: str | None  # its name in runs and results: "mini", or the file's name without its folder


def select_chains(
    dataset: Dataset,
    chains: Names = None,
    family: Names = None,
    split: str | None = "test",
    subset: PathLike | None = None,
) -> Selection:
    """The chains that a command's options select.

    Args:
        dataset: The dataset to choose from.
        chains: Only these ids.
        family: Only these families.
        split: The split, for `mini` and where no chain is named.
        subset: "mini", or a file of chain ids. A part of a subset is not that subset, so it excludes the two above.

    Returns:
        The ids, and the subset's name if there is one.

    Example:
        >>> ids, name = select_chains(load("edithero"), subset="mini")
    """
    if subset is None:
        return Selection(dataset.select(chains, family, split), None)
    if chains or family:
        raise EditHeroError("--subset names its own chains, so it cannot be combined with --chain or --family.")
    if subset == MINI:
        return Selection(mini(dataset, split or "test"), MINI)
    path = Path(subset).expanduser()
    if not path.is_file():
        raise EditHeroError(f"There is no subset {str(subset)!r}. Give `mini`, or a file with a chain id on each line.")
    return Selection(read_ids(path, dataset.ids(None)), f"{MINI} (file)" if path.name == MINI else path.name)


def mini(dataset: Dataset, split: str = "test") -> list[str]:
    """A third of a split's chains, from 12 to 55 of them, that mirror its families, lengths and operations."""
    ids = dataset.select(split=split)
    listings = [dataset.listing(id) for id in ids]
    operations = [[turn.op for turn in chain.turns] for chain in listings]
    return balanced_choice(ids, [chain.family for chain in listings], [chain.host for chain in listings], operations)


def balanced_choice(ids: list[str], families: list[str], hosts: list[str], operations: list[list[str]]) -> list[str]:
    """`mini`, from each chain's id, family, host and operations. It uses whole numbers, so every machine agrees.

    Each family gets its share of places, and its chains are cut by length into one band for each place. Every band
    then gives the chain that repeats no host and best keeps each operation's share of turns.
    """
    size = min(len(ids), _MOST_CHAINS, max(_FEWEST_CHAINS, len(ids) // 3))
    members = defaultdict(list)
    for index in sorted(range(len(ids)), key=lambda i: (len(operations[i]), hashlib.sha256(ids[i].encode()).digest())):
        members[families[index]].append(index)
    places = dict.fromkeys(sorted(members), 1)
    for _ in range(size - len(places)):  # to the family that is furthest below its share
        places[max(places, key=lambda family: len(members[family]) * size - places[family] * len(ids))] += 1
    bands = [band.tolist() for family, count in places.items() for band in np.array_split(members[family], count)]

    counts = np.array([[chain.count(op) for op in OPERATIONS] for chain in operations], np.int64)
    wanted = counts.sum(0) * size
    chosen = [band[len(band) // 2] for band in bands]
    for _ in range(3):  # a later band's choice can free a better one for an earlier band
        for place, band in enumerate(bands):
            others = chosen[:place] + chosen[place + 1 :]
            uses = Counter(hosts[index] for index in others)
            gaps = np.abs((counts[others].sum(0) + counts[band]) * len(ids) - wanted).sum(1)
            chosen[place] = band[np.lexsort((gaps, [uses[hosts[index]] for index in band]))[0]]
    return sorted(ids[index] for index in chosen)


def read_ids(path: Path, known: Collection[str]) -> list[str]:
    """The sorted ids in a text file, a spreadsheet or a JSON list. Headings, comments and other columns are skipped."""
    if path.suffix.lower() == ".json":
        rows = [[id] for id in as_record(list[str], read_json(path), path)]
    else:
        rows = read_cells(path)[0]
    spellings = {id.casefold(): id for id in known} | {id: id for id in known}

    def match(text: str) -> str | None:
        text = text.replace("\\", "/").strip("'\"/")
        return spellings.get(text) or spellings.get(text.casefold())

    found: set[str] = set()
    for number, row in enumerate(rows, 1):
        cells = [cell.strip() for cell in row if cell.strip()]
        if not cells or cells[0].startswith("#"):
            continue
        words = [word for cell in cells for word in ([cell] if match(cell) else re.split(r"[\s,;]+", cell))]
        named = {id for word in words if (id := match(word))}
        # A mistyped id must never be skipped as a heading or another column.
        wrong = [word for word in words if not match(word) and _LIKE_AN_ID.match(word)]
        if not named and (found or difflib.get_close_matches(cells[0], known, 1, 0.75)):
            wrong.append(cells[0])
        if wrong:
            closest = ", ".join(difflib.get_close_matches(wrong[0], known, 2, 0))
            raise EditHeroError(f"{path}, line {number}: {wrong[0][:80]!r} is no chain's id. The closest: {closest}.")
        found |= named
    if not found:
        raise EditHeroError(f"{path} names no chain of the dataset. Put an id on each line, such as {min(known)}.")
    return sorted(found)
