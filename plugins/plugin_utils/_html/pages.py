"""The templates of HTML pages."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

import jinja2


def page_template(folder: Path, **filters: Callable[..., Any]) -> jinja2.Template:
    """The folder's page.html.j2, which escapes every value."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(filters)
    return environment.get_template("page.html.j2")
