"""What camvr's self-contained HTML pages share."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from camvr.data.images import ImageSource, load_image


def thumbnail(source: ImageSource, side: int) -> Image.Image:
    picture = load_image(source)
    picture.thumbnail((side, side))
    return picture


def data_url(picture: Image.Image) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def render_page(template: str, **values: Any) -> str:
    """`template` is a path within the package. Every value is escaped."""
    environment = Environment(loader=PackageLoader("camvr", "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template(template).render(**values)
