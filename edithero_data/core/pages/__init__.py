"""What every HTML page shares: escaping templates, a base page, and one stylesheet in light and dark."""

from functools import cache
from typing import Any

import jinja2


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
    return environment


def render_page(package: str, template: str, /, **context: Any) -> str:
    """Fill a template from the `templates` folder of `package`. It may extend `base.html`, or include CSS and scripts.

    Every value is escaped. Pass data to a script with the `tojson` filter.
    """
    return _environment(package).get_template(template).render(**context)
