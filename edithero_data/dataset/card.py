"""The dataset card. Its YAML header is what lets stock `datasets` find the configs and splits."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jinja2

from edithero_data.core.files import bundled
from edithero_data.dataset.card_notes import Card, Checksums, with_edits
from edithero_data.dataset.chain import FAMILIES, OPERATIONS
from edithero_data.dataset.licenses import UNKNOWN, is_non_commercial
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.statistics import tally
from edithero_data.dataset.storage.schema import CARD, CONFIGS, CREDITS, SPLITS, STARTER_NOTICE, Row

_TITLES = {
    "starter": "EditHero starter set",
    "official": "EditHero",
    "imported": "Edit chains in the EditHero format",
    "built": "Edit chains in the EditHero format",
}
_MOST_CREDITS = 100
# These overrule the shards that release 0.1 wrote, which name a Mesh feature that only the newest `datasets` has.
_PART_FEATURES = [
    {"name": "id", "dtype": "string"},
    {"name": "thumbnail", "dtype": "image"},
    {"name": "mesh", "struct": [{"name": "bytes", "dtype": "binary"}, {"name": "path", "dtype": "string"}]},
    *(
        {"name": name, "dtype": "string"}
        for name in ("kind", "name", "caption", "category", "source", "author", "license")
    ),
    {"name": "size", "sequence": "float64"},
    {"name": "triangles", "dtype": "int32"},
]


def dataset_card(dataset: Dataset, repository: str | None = None, pictures: Sequence[tuple[str, str]] = ()) -> str:
    """The text of README.md. `repository` is its Hub id, and `pictures` are (file, chain id) published with it."""
    return updated_card(dataset, dataset, repository, pictures).to_bytes().decode(errors="replace")


def updated_card(
    dataset: Dataset, earlier: Dataset, repository: str | None = None, pictures: Sequence[tuple[str, str]] = ()
) -> Card:
    """The card of `dataset`, with the edits that a user has made to the one that was written for `earlier`."""
    card = _generate(dataset, "cards/dataset.md", repository, pictures)
    if dataset.folder is not None and (dataset.folder / CARD).exists():
        edited = Card.read(dataset.folder / CARD)
        card = with_edits(card, edited, edited.generated or _original(edited, earlier))
        if card.header["license"] != "other" and card.header.get("license_name") == _license_name(dataset):
            del card.header["license_name"]
        theirs = [config for config in _listed_configs(edited) if config.get("config_name") not in CONFIGS]
        return with_configs(card, _configs(dataset) + theirs)
    return with_configs(card, _configs(dataset))


def with_configs(card: Card, configs: list[Row]) -> Card:
    return Card(card.header | {"configs": configs}, card.lines, card.generated or card.checksums())


def unfinished(card: Card) -> Card:
    """Stands in while the manifest is replaced. `load_dataset` then fails, and the missing file's name says why."""
    files = "the-last-write-was-interrupted/run-that-edithero-command-again.parquet"
    configs = _listed_configs(card)
    return with_configs(card, [c | {"data_files": files} if c["config_name"] in CONFIGS else c for c in configs])


def card_is_current(dataset: Dataset) -> bool:
    """Whether `load_dataset` finds the shards that the manifest lists."""
    path = dataset.location.fetch(CARD)
    configs = _listed_configs(Card.read(path)) if path.exists() else []
    listed = {config.get("config_name"): config.get("data_files") for config in configs}
    return all(listed.get(config["config_name"]) == config["data_files"] for config in _configs(dataset))


def _listed_configs(card: Card) -> list[Row]:
    return [config for config in card.header.get("configs") or () if isinstance(config, dict)]


def _configs(dataset: Dataset) -> list[Row]:
    configs = []
    for name, splits in dataset.manifest["files"].items():
        config: Row = {"config_name": name, "data_files": [{"split": s, "path": files} for s, files in splits.items()]}
        if name == "chains":
            config["default"] = True
        if name == "parts":
            config["features"] = _PART_FEATURES
        configs.append(config)
    return configs


def _original(edited: Card, dataset: Dataset) -> Checksums:
    """What was generated, for a card with no footer: it is from release 0.1, or its user took the footer out."""
    cards = [_generate(dataset, template, None, ()) for template in ("cards/dataset-0.1.md", "cards/dataset.md")]
    return max(cards, key=lambda card: len(set(card.lines) & set(edited.lines)) / len(set(card.lines))).checksums()


def _license_name(dataset: Dataset) -> str:
    """The Hub allows lower-case letters, digits, dots and hyphens."""
    names = {*tally(dataset, dataset.ids(None)).licenses, *dataset.parts.index["license"].unique().to_pylist()}
    slugs = {re.sub(r"[^a-z0-9.]+", "-", (name or UNKNOWN).lower()).strip("-") or UNKNOWN for name in names}
    return slugs.pop() if len(slugs) == 1 else "mixed"


def _generate(dataset: Dataset, template: str, repository: str | None, pictures: Sequence[tuple[str, str]]) -> Card:
    header: Row = {"pretty_name": _TITLES[dataset.origin], "license": "cc0-1.0"}
    if dataset.origin != "starter":
        header |= {"license": "other", "license_name": _license_name(dataset)}
    header["tags"] = ["3d", "mesh", "3d-editing", "benchmark"]
    parts = dataset.parts.index.select(["split", "kind", "author", "license"]).to_pylist()
    chain_licenses = tally(dataset, dataset.ids(None)).licenses
    part_licenses = Counter(part["license"] or UNKNOWN for part in parts)
    authors = Counter((part["author"], part["license"] or UNKNOWN) for part in parts if part["author"])
    splits = [split for split in SPLITS if split != "validation" or dataset.ids(split)]
    body = render_card(
        template,
        title=header["pretty_name"],
        origin=dataset.origin,
        notes=dataset.manifest["notes"],
        repository=repository,
        configs=dataset.manifest["files"],
        starter_notice=STARTER_NOTICE,
        splits=splits,
        statistics=_statistics(dataset, parts, splits),
        pictures=[(file, dataset[id]) for file, id in pictures],
        licenses=[(n, chain_licenses[n], part_licenses[n]) for n in sorted(chain_licenses | part_licenses)],
        non_commercial=[
            sum(count for name, count in counts.items() if is_non_commercial(name))
            for counts in (chain_licenses, part_licenses)
        ],
        authors=authors.most_common(_MOST_CREDITS),
        more_authors=max(len(authors) - _MOST_CREDITS, 0),
        credit_files=[name for name in CREDITS if dataset.folder and (dataset.folder / name).exists()],
    )
    return Card(header, body.rstrip().splitlines())


def render_card(template: str, **values: Any) -> str:
    """Fill a bundled Markdown template. A value stays plain text unless the template marks it `safe`."""
    text = bundled(template).read_text("utf-8")
    return jinja2.Template(text, trim_blocks=True, undefined=jinja2.StrictUndefined, finalize=_as_text).render(values)


def _as_text(value: Any) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    if hasattr(value, "__html__"):
        return str(value)
    # Markdown never reads a character reference as syntax. The last two cases would become links.
    special = r"[\\`*\[\]<>|#!&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\."
    return re.sub(special, lambda match: f"&#{ord(match[0])};", " ".join(str(value).split()))


def _statistics(dataset: Dataset, parts: list[dict[str, Any]], splits: list[str]) -> dict[str, list[int]]:
    """Each figure that is not zero throughout, by split."""
    columns = []
    for split in splits:
        counts = tally(dataset, dataset.ids(split))
        kinds = Counter(part["kind"] for part in parts if part["split"] == split)
        columns.append(
            {
                "Chains": len(counts.lengths),
                **{f"Chains of family {letter} ({name})": counts.families[letter] for letter, name in FAMILIES.items()},
                "Chains reviewed by a person": counts.reviewed,
                "Hosts": counts.hosts,
                "Edits": sum(counts.lengths),
                **{f"Edits that {op}": counts.operations[op] for op in OPERATIONS},
                "Turns in the longest chain": max(counts.lengths, default=0),
                "Library parts": kinds["library"],
                "Posed or retextured parts": kinds["derived"],
            }
        )
    return {name: [column[name] for column in columns] for name in columns[0] if any(c[name] for c in columns)}
