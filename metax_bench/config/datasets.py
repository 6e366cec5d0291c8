"""A benchmark's files: from a file, archive or folder of the user's, or downloaded once and checked by digest."""

import dataclasses
import gzip
import hashlib
import re
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from metax_bench.config import settings
from metax_bench.config.files import MAX_FILE_BYTES, decoded
from metax_bench.errors import SettingsError

Files = dict[str, bytes]  # by the last part of their paths

DOWNLOAD_TIMEOUT_S = 60
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")


def _members(path: Path, wanted: re.Pattern[str]) -> Iterator[tuple[str, IO[bytes]]]:
    """Nothing is unpacked to disk, so an archive's names cannot lead anywhere."""
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            if wanted.search(file.absolute().as_posix()) and file.is_file():
                yield file.absolute().as_posix(), file.open("rb")
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            yield from ((name, archive.open(name)) for name in archive.namelist() if wanted.search(f"/{name}"))
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                if member.isfile() and wanted.search(f"/{member.name}") and (stream := tar.extractfile(member)):
                    yield member.name, stream


def _content(name: str, stream: IO[bytes]) -> bytes:
    with stream:
        content = (gzip.GzipFile(fileobj=stream) if name.endswith(".gz") else stream).read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise SettingsError(f"{name} is larger than the limit of 1 GiB, so it is not the benchmark's file.")
    return content


def is_collection(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith(_ARCHIVES)


def read_files(path: Path, pattern: str) -> Files:
    """The files in a folder or archive whose paths end in the pattern, unpacked if gzipped; or a single file."""
    wanted, files = re.compile(f"(?<=/)(?:{pattern})$"), Files()
    try:
        if not is_collection(path):
            return {path.name: _content(path.name, path.open("rb"))}
        for name, stream in _members(path, wanted):
            found, content = wanted.findall(f"/{name}")[0], _content(name, stream)
            if files.setdefault(found, content) != content:
                raise SettingsError(f"{path} holds two different files called {found}. Give the folder of one.")
    except (OSError, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not what its name says"
        raise SettingsError(f"Cannot read {path}: {cause}.") from None
    return dict(sorted(files.items()))


def read_file(path: Path, pattern: str, usual_name: str) -> bytes:
    """A single file, or the first in a folder or archive whose path ends in the pattern."""
    if not (files := read_files(path, pattern)):
        raise SettingsError(f"{path} holds no {usual_name}. Give --data the authors' file, archive or folder.")
    return next(iter(files.values()))


def text_of(content: bytes, name: str) -> str:
    return decoded(content, name, "Give the authors' file unchanged, or save your own again as UTF-8.")


def cache_dir() -> Path:
    from platformdirs import user_cache_path

    return Path(settings.variable("METAX_DATA_DIR") or user_cache_path("metax-bench") / "data").expanduser()


def _mirrored(url: str) -> str:
    """GitHub's mirrors take the whole address after their own. The digest makes any of them safe to use."""
    if not (mirror := settings.variable("METAX_DATA_MIRROR")):
        return url
    if not mirror.lower().startswith(("http://", "https://")):
        raise SettingsError("METAX_DATA_MIRROR is not a URL. Set it to the mirror's prefix, starting with https://.")
    return f"{mirror.rstrip('/')}/{url}"


@dataclasses.dataclass(frozen=True)
class Download:
    name: str  # in the cache
    url: str
    sha256: str
    digest: Callable[[Path], str] = lambda path: hashlib.sha256(path.read_bytes()).hexdigest()
    parts: tuple[str, ...] = ()  # files under the URL, to be kept as one zip archive

    def path(self) -> Path:
        """The checked file, which is fetched only if the cache lacks it."""
        kept = cache_dir() / self.name
        if not self._sound(kept):
            try:
                kept.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=kept.parent) as drafts:
                    self._fetch(Path(drafts) / self.name).replace(kept)
            except OSError as error:
                raise SettingsError(
                    f"Cannot keep data in {kept.parent}: {error.strerror}. Set METAX_DATA_DIR."
                ) from None
        return kept

    def _sound(self, path: Path) -> bool:
        try:
            return path.is_file() and self.digest(path) == self.sha256
        except SettingsError:
            return False

    def _fetch(self, draft: Path) -> Path:
        import httpx2

        url = _mirrored(self.url)
        shown = re.sub("(?<=//)[^/]*@", "", url, count=1)  # without a mirror's password
        print(f"Downloading {shown}", file=sys.stderr)
        cure = "Fetch it by other means and give it as --data, or set METAX_DATA_MIRROR or HTTPS_PROXY."

        def get(part: str = "") -> bytes:
            if not (response := client.get(url + part)).is_success:
                raise SettingsError(f"Cannot download {shown}{part}: HTTP {response.status_code}. {cure}")
            return response.content

        try:  # unlike a timed call, a download may follow redirects and use the environment's proxy
            with httpx2.Client(follow_redirects=True, timeout=DOWNLOAD_TIMEOUT_S) as client:
                if self.parts:
                    with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
                        for part in self.parts:
                            archive.writestr(part, get(part))
                else:
                    draft.write_bytes(get())
        except (httpx2.HTTPError, httpx2.InvalidURL, ImportError, ValueError) as error:
            raise SettingsError(f"Cannot download {shown}: {type(error).__name__}. {cure}") from None
        if not self._sound(draft):
            raise SettingsError(f"What {shown} sent does not have the digest {self.sha256}. {cure}")
        return draft
