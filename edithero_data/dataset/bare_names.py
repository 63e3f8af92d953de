"""Makes `evaluate.load("edithero")` work beside `load_dataset("edithero")`.

evaluate looks for `edithero/edithero.py`, but datasets refuses a folder that holds that file. When the Hub has no such
metric, evaluate falls back on its own module cache, so the script is put there. The script only calls this package, so
the copy never goes stale.
"""

import hashlib
import logging
import os
from pathlib import Path

from edithero_data.core.files import bundled, write_bytes
from edithero_data.dataset.reader import Dataset

log = logging.getLogger(__name__)


def install_metric(dataset: Dataset) -> None:
    """Put each metric script in evaluate's module cache, and the main one in `<dataset>/metric`."""
    if dataset.folder is not None:
        write_bytes(dataset.folder / "metric" / "metric.py", bundled("evaluate/edithero/edithero.py").read_bytes())
    for script in sorted(bundled("evaluate").glob("*/*.py")):
        if script.stem != script.parent.name:
            continue
        source = script.read_bytes()
        package = _modules_cache() / "evaluate_modules" / "metrics" / f"evaluate-metric--{script.stem}"
        target = package / hashlib.sha256(source).hexdigest() / script.name
        try:
            write_bytes(target, source)
            for folder in target.parents[:4]:
                (folder / "__init__.py").touch()
        except OSError as error:
            log.warning(
                'Cannot write to evaluate\'s cache (%s). Use evaluate.load("%s/metric") instead.',
                error.strerror,
                dataset.location.name,
            )
            return
        log.info('Placed %s, so that evaluate.load("%s") works.', target, script.stem)


def _modules_cache() -> Path:
    # As in evaluate.config, which takes seconds to import because it brings datasets, pandas and transformers.
    home = os.getenv("HF_HOME", os.path.join(os.getenv("XDG_CACHE_HOME", "~/.cache"), "huggingface"))
    return Path(os.getenv("HF_MODULES_CACHE", os.path.join(os.path.expanduser(home), "modules")))
