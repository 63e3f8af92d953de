"""What every HTML page shares: escaping templates, a base page, and one stylesheet in light and dark."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup


@cache
def _environment(package: str) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(package, "templates"), jinja2.PackageLoader(__name__, "templates")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["breakable"] = _breakable
    return environment


def _breakable(text: str) -> Markup:
    """Escaped text in which a long name may wrap after an underscore, a slash or a colon."""
    return Markup("<wbr>").join(re.split(r"(?<=\S{6}[_/:])", text))


def report_files(folder: Path) -> list[Path]:
    """The files that `report --all` wrote to a folder. Its pictures and models are named by their content."""
    name = "[0-9a-f]" * 16
    return [*folder.glob("index.html"), *folder.glob(f"pictures/**/{name}.webp"), *folder.glob(f"models/{name}.js")]


def render_page(package: str, template: str, /, **context: Any) -> str:
    """Fill a template from the `templates` folder of `package`. It may extend `base.html`, or include CSS and scripts.

    Every value is escaped. Pass data to a script with the `tojson` filter.
    """
    return _environment(package).get_template(template).render(**context)
