"""The layout of the authors' release: its index, cameras and credits, and where each chain's files are."""

import csv
import io
import math
import re
from collections import Counter
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import parse_json
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.chain import FAMILIES, is_plain_path
from edithero_data.dataset.licenses import matching_licenses
from edithero_data.dataset.reader import Names, as_names, family_letter
from edithero_data.dataset.storage.schema import CREDITS, MANIFEST
from edithero_data.render.cameras import Rig
from edithero_data.sources.official.archives import Keep
from edithero_data.sources.official.stores import Stat, Store
from edithero_data.sources.official.tree import FileTree

Json = dict[str, Any]
LIBRARIES = {"pv": "data/parts/partverse_xl/", "hy3d": "data/parts/hy3d/"}
CHAIN_KINDS = ("states", "renders", "part_masks")  # the tars that are known to keep a chain's members together
MALFORMED = KeyError, TypeError, ValueError, AttributeError, IndexError  # what reading JSON of another form raises

# What is known of the authors' own release.
HUB_ID, CHAINS, TURNS, SAMPLE_CHAIN = "AlayaLab/EditHero", 457, 2755, "A/1a3267df_s0"


class Release:
    def __init__(self, store: Store) -> None:
        self.store, self.tree = store, FileTree(store)
        self.warnings: list[str] = []  # about optional files that all chains share
        self._tars: dict[str, dict[str, Stat]] = {}
        if store.stat("data/chains.json") is None:
            ours = store.stat(MANIFEST) is not None
            remedy = (
                "It is an edithero dataset already: name it with --data." if ours else "Name the folder above data/."
            )
            raise EditHeroError(f"{store.name} is not the authors' release: it has no data/chains.json. {remedy}")
        index = self.json("data/chains.json", list)
        if not index or not all(isinstance(entry, dict) and isinstance(entry.get("chain"), str) for entry in index):
            raise EditHeroError(f"data/chains.json in {store.name} must list objects that each have a `chain` id.")
        self.entries: dict[str, Json] = {entry["chain"]: entry for entry in index}
        self.repeated = {id for id, count in Counter(entry["chain"] for entry in index).items() if count > 1}
        self._cameras = self.json("data/cameras.json", dict)
        if not self._cameras:
            raise EditHeroError(f"{store.name} has no cameras in data/cameras.json. Download that file too.")

    @property
    def origin(self) -> str:
        """Whether this is the authors' release, by its name on the Hub or else by its index."""
        turns = [entry.get("instructions") for entry in self.entries.values()]
        counts = len(turns), sum(len(texts) for texts in turns if isinstance(texts, list))
        named = self.store.revision is not None and is_official_name(self.store.name)
        return "official" if named or (counts == (CHAINS, TURNS) and SAMPLE_CHAIN in self.entries) else "imported"

    def json(self, path: str, kind: type) -> Any:
        """A loose JSON file; empty if it is absent."""
        return json_of(self.tree.read(path), f"{path} in {self.store.name}", kind) or kind()

    def select(self, chains: Names, family: Names, license: Names) -> list[str]:
        ids = sorted(set(as_names(chains)) or self.entries)
        if unknown := [id for id in ids if id not in self.entries]:
            raise EditHeroError(
                f"{self.store.name} has no chain {unknown[0]!r}. Its ids look like {min(self.entries)}."
            )
        if letters := {family_letter(name) for name in as_names(family)}:
            ids = [id for id in ids if id.partition("/")[0] in letters]
        if names := as_names(license):
            wanted = matching_licenses(names, map(self.license, self.entries))
            ids = [id for id in ids if self.license(id) in wanted]
        if not ids:
            raise EditHeroError(f"No chain of {self.store.name} matches that selection.")
        return ids

    def license(self, id: str) -> str | None:
        return str(self.entries[id].get("license_class") or "") or None

    def host(self, id: str) -> str:
        return str(self.entries[id].get("host_uid") or id.partition("/")[2].rpartition("_s")[0] or id)

    def camera(self, id: str) -> Rig:
        try:
            frame = self._cameras[id]["frame"]
            x, y, z = map(float, frame["frame_center"])
            numbers = [float(frame[key]) for key in ("frame_diag", "distance", "start_az", "elevation")]
        except (KeyError, TypeError, ValueError) as error:
            raise EditHeroError(f"data/cameras.json has no complete camera for it ({error!r}).") from error
        if not all(map(math.isfinite, (x, y, z, *numbers))) or min(numbers[:2]) <= 0:
            raise EditHeroError(
                "its camera in data/cameras.json needs finite numbers, and a positive size and distance."
            )
        normalize = str(frame.get("normalize") or "none")
        check_choice("camera normalization", normalize, ("none", "whole", "selected"))
        diagonal, distance, azimuth, elevation = numbers
        return Rig((x, y, z), diagonal, distance, azimuth, elevation, normalize)

    def files(self, kind: str, id: str, keep: Keep, thorough: bool = False) -> dict[str, bytes]:
        """A chain's files under data/<kind>. `thorough` looks beyond its adjacent members."""
        adjacent = kind in CHAIN_KINDS and not thorough
        archives = [self.tree.archive(path, stat) for path, stat in self.tars(kind, id).items()]
        return self.tree.take(f"data/{kind}/{id}/", keep, archives, adjacent)

    def library_fingerprint(self) -> str:
        return fingerprint([[path, *stat] for path, stat in self.store.listing("data/parts/").items()])

    def fingerprint(self, id: str) -> str:
        """Changes when any of the chain's files may have. It reads none of them."""
        stats = self.tars("parts").copy()
        for kind in (*CHAIN_KINDS, "recipes") if is_plain_path(id) else ():
            stats |= self.tars(kind, id) | self.store.listing(f"data/{kind}/{id}/")
        files = [[path, *stat] for path, stat in stats.items()]
        return fingerprint(repr([self.entries[id], self._cameras.get(id), self.credits(id)]), files)

    def credits(self, id: str) -> list[Json]:
        """The chain's rows of ATTRIBUTION.csv."""
        return [row for chains, row in self._attribution if id in chains]

    def credit(self, source: str) -> dict[str, str | None]:
        """An object's `author` and `license`. The file's column names are not documented, so they are recognised."""
        row = self._credit_rows.get(source, {})
        return {
            label: next((text for name, text in row.items() if text and re.fullmatch(pattern, name, re.I)), None)
            for label, pattern in (
                ("author", r"(author|creator|artist)([_ ]name)?"),
                ("license", r"licen[cs]e([_ ]name)?"),
            )
        }

    @cached_property
    def credit_files(self) -> dict[str, bytes]:
        return {name: data for name in CREDITS if (data := self.tree.read(name)) is not None}

    @cached_property
    def _attribution(self) -> list[tuple[set[str], Json]]:
        if "ATTRIBUTION.csv" not in self.credit_files:
            return []
        try:
            reader = csv.DictReader(io.StringIO(self.credit_files["ATTRIBUTION.csv"].decode("utf-8-sig"), newline=""))
            rows = [{name.strip(): (text or "").strip() for name, text in row.items() if name} for row in reader]
        except (UnicodeDecodeError, csv.Error) as error:
            self.warnings.append(f"ATTRIBUTION.csv is not UTF-8 CSV ({error}). It is copied, but labels no part.")
            return []
        if rows and "chains" not in rows[0]:
            self.warnings.append("ATTRIBUTION.csv has no `chains` column, so no chain lists its own credits.")
        return [(set(row.pop("chains", "").split()), row) for row in rows]

    @cached_property
    def _credit_rows(self) -> dict[str, Json]:
        """By any cell, and by the id that ends a link."""
        rows = [row for _, row in self._attribution]
        links = {re.split(r"[/-]", text)[-1]: row for row in rows for text in row.values() if "://" in text}
        return links | {text: row for row in rows for text in row.values()}

    def tars(self, kind: str, id: str = "") -> dict[str, Stat]:
        """The tars under data/<kind>. For a chain: its family's own, and any that is not named after a family."""
        if kind not in self._tars:
            self._tars[kind] = self.tree.tars(f"data/{kind}/")
        others = FAMILIES.keys() - {id.partition("/")[0]} if id else set()
        return {path: stat for path, stat in self._tars[kind].items() if PurePosixPath(path).stem not in others}


def is_official_name(repository: str | None) -> bool:
    return (repository or "").lower() == HUB_ID.lower()


def json_of(data: bytes | None, name: str, kind: type) -> Any:
    """The list or dict in a JSON file, or None without the file."""
    value = None if data is None else parse_json(data, name)
    if data is not None and not isinstance(value, kind):
        raise EditHeroError(f"{name} must hold a JSON {'array' if kind is list else 'object'}.")
    return value
