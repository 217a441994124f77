"""Fills the templates of camvr's self-contained HTML pages, which all extend `page.html`."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render_page(template: str, **values: Any) -> str:
    """`template` is a path within the package. Every value is escaped."""
    environment = Environment(loader=PackageLoader("camvr", "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template(template).render(**values)
