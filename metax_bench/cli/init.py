"""`metax-bench init`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from metax_bench.cli.parsing import invoke
from metax_bench.config.extras import install_command
from metax_bench.config.settings import starter_root
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import check_unsealed
from metax_bench.text import one_line

PLACES = {"notebooks": "notebooks", "data": "data", "skills": ".claude/skills", ".env.example": ".env.example"}
GITIGNORE = b".env\n.ipynb_checkpoints/\n/logs/\n"
LITTER = {".ipynb_checkpoints", "__pycache__"}


def _starter_files() -> Iterator[tuple[Path, bytes]]:
    for name, place in PLACES.items():
        source = starter_root() / name
        for file in (source, *sorted(source.rglob("*"))):
            if file.is_file() and not LITTER.intersection(file.relative_to(source).parts):
                yield place / file.relative_to(source), file.read_bytes()
    yield Path(".gitignore"), GITIGNORE


def _write_new(path: Path, content: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except OSError:
        path.unlink()  # or the next try would keep half a file as the user's own
        raise
    return True


def _ignore_env(gitignore: Path) -> bool:
    """Add to the user's own list, or the token would be committed."""
    if {b".env", b"/.env", b".env*", b"*.env"} & {*gitignore.read_bytes().splitlines()}:
        return False
    with gitignore.open("ab") as file:
        file.write(b"\n.env\n")
    return True


def init(folder: Path, /) -> int:
    """Write the notebooks, example data and the Skill into a folder. No file is overwritten.

    Args:
        folder: The project's folder, which is made if it does not exist.
    """
    files = dict(_starter_files())
    check_unsealed(folder)
    try:
        (folder / "reports").mkdir(parents=True, exist_ok=True)
        kept = [name for name, content in files.items() if not _write_new(folder / name, content)]
        extended = _ignore_env(folder / ".gitignore")
    except OSError as error:
        raise SettingsError(
            f"Cannot write {error.filename or folder}: {error.strerror}. Name another folder."
        ) from None
    print(one_line(f"Files written in {folder}: {len(files) - len(kept)}. Already there, and kept: {len(kept)}."))
    for name in kept:
        if name != Path(".gitignore") and (folder / name).is_file() and (folder / name).read_bytes() != files[name]:
            print(
                f"  {name.as_posix()} differs from this release's. To get that one, move yours away and run init again."
            )
    if extended:
        print("  Added .env to your .gitignore.")
    print(
        "\nNext, in that folder:",
        "  metax-bench --target sim                 try it on the simulator",
        "  metax-bench doctor                       after copying .env.example to .env, with your token",
        f"  jupyter lab notebooks/benchmark.ipynb    after {install_command('lab')}",
        sep="\n",
    )
    return 0


def main(arguments: Sequence[str]) -> int:
    return invoke(init, "init", arguments)
