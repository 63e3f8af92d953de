"""The dataset card. Its YAML header is what lets stock `datasets` find the configs and splits."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jinja2
import yaml

from edithero_data.core.files import bundled
from edithero_data.dataset.chain import FAMILIES, OPERATIONS
from edithero_data.dataset.licenses import UNKNOWN, is_non_commercial
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.statistics import tally
from edithero_data.dataset.storage.schema import CREDITS, SPLITS, STARTER_NOTICE

_TITLES = {
    "starter": "EditHero starter set",
    "official": "EditHero",
    "imported": "Edit chains in the EditHero format",
    "built": "Edit chains in the EditHero format",
}
_MOST_CREDITS = 100


def dataset_card(dataset: Dataset, repository: str | None = None, pictures: Sequence[tuple[str, str]] = ()) -> str:
    """The text of README.md. `repository` is its Hub id, and `pictures` are (file, chain id) published with it."""
    configs = [
        {
            "config_name": config,
            **({"default": True} if config == "chains" else {}),
            "data_files": [{"split": split, "path": files} for split, files in splits.items()],
        }
        for config, splits in dataset.manifest["files"].items()
    ]
    header = {
        "pretty_name": _TITLES[dataset.origin],
        "license": "cc0-1.0" if dataset.origin == "starter" else "other",
        "tags": ["3d", "mesh", "3d-editing", "benchmark"],
        "configs": configs,
    }
    parts = dataset.parts.index.select(["split", "kind", "author", "license"]).to_pylist()
    chain_licenses = tally(dataset, dataset.ids(None)).licenses
    part_licenses = Counter(part["license"] or UNKNOWN for part in parts)
    authors = Counter((part["author"], part["license"] or UNKNOWN) for part in parts if part["author"])
    splits = [split for split in SPLITS if split != "validation" or dataset.ids(split)]
    body = render_card(
        "cards/dataset.md",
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
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}\n"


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
