"""The dataset card. Its YAML header is what lets stock `datasets` find the configs and splits."""

from collections import Counter
from typing import Any

import jinja2
import yaml

from edithero_data.core.files import bundled
from edithero_data.dataset.chain import FAMILIES
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.schema import STARTER_NOTICE


def dataset_card(dataset: Dataset, **extra: Any) -> str:
    """The text of README.md. `extra` goes to the template."""
    configs = [
        {
            "config_name": config,
            "default": config == "chains",
            "data_files": [{"split": split, "path": files} for split, files in splits.items()],
        }
        for config, splits in dataset.manifest["files"].items()
    ]
    licenses = Counter(dataset.column(id, "license") or "unknown" for id in dataset.ids(None))
    header = {
        "pretty_name": f"EditHero ({dataset.origin})",
        "license": "cc0-1.0" if dataset.origin == "starter" else "other",
        "tags": ["3d", "mesh", "3d-editing", "benchmark"],
        "configs": configs,
    }
    template = jinja2.Template(bundled("cards/dataset.md").read_text("utf-8"), trim_blocks=True, autoescape=True)
    body = template.render(
        dataset=dataset,
        starter_notice=STARTER_NOTICE,
        families=Counter(FAMILIES.get(dataset.column(id, "family"), "other") for id in dataset.ids()),
        licenses=licenses,
        parts=Counter(dataset.parts.index["split"].to_pylist()),
        **extra,
    )
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}\n"
