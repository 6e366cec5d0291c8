"""An image that a row names, as a part of a message."""

import base64
from pathlib import Path
from typing import Any

from metax_bench.config.files import read_bytes
from metax_bench.errors import SettingsError

_KINDS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".bmp": "bmp"}


def image_part(where: str, given: object, folder: Path) -> dict[str, Any]:
    """A URL is left for the server to fetch. A file is sent only from `folder`, since rows may be a stranger's."""
    name = (given.get("url") or given.get("path")) if isinstance(given, dict) else given
    if not isinstance(name, str):
        raise SettingsError(f"{where}: an image is neither a URL nor a file's name.")
    url = name.strip()
    if not url.lower().startswith(("http://", "https://", "data:")):
        if not (kind := _KINDS.get(Path(url).suffix.lower())) or "\0" in url:
            raise SettingsError(f"{where}: the image {url[:80]!r} is neither a URL nor a file in {', '.join(_KINDS)}.")
        path = (folder / url.replace("\\", "/")).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise SettingsError(f"{where}: the image {url!r} lies outside {folder.resolve()}. Move it there.")
        url = f"data:image/{kind};base64,{base64.b64encode(read_bytes(path)).decode()}"
    detail = {"detail": given["detail"]} if isinstance(given, dict) and "detail" in given else {}
    return {"type": "image_url", "image_url": {"url": url, **detail}}
