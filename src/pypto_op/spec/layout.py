"""Telling an operator's folder from others, by the names of its files. Lint and every run of pytest import this."""

from pathlib import Path

OPERATORS = "custom"
_SUBFOLDERS = ("modules", "eval", "src", "golden", "_debug")


def workspace_root(start: Path | None = None) -> Path:
    """The nearest folder, from `start` upwards, that holds custom/."""
    here = (start or Path.cwd()).absolute()
    return next((folder for folder in [here, *here.parents] if (folder / OPERATORS).is_dir()), here)


def enclosing_folders(folder: Path) -> list[Path]:
    """Where the operator might be that has a file in `folder`, the likeliest first."""
    is_subfolder = folder.name in _SUBFOLDERS and folder.parent.name != OPERATORS
    return [folder.parent, folder] if is_subfolder else [folder]


def file_in(folder: Path, *names: str) -> Path:
    """The first of `names` that is there, in any letter case, or else the first."""
    paths = [folder / name for name in names]
    if found := next(filter(Path.exists, paths), None):
        return found
    siblings = ((path, each) for path in paths if path.parent.is_dir() for each in sorted(path.parent.iterdir()))
    return next((each for path, each in siblings if each.name.lower() == path.name.lower()), paths[0])


def operator_name(folder: Path) -> str | None:
    """An operator is named after its folder, or after the only impl or golden there."""
    for role in ("_impl.py", "_golden.py"):
        files = [file for pattern in ("*", "src/*", "golden/*") for file in folder.glob(pattern + role)]
        stems = {file.name.removesuffix(role) for file in files}
        if folder.name in stems or len(stems) == 1:
            return folder.name if folder.name in stems else stems.pop()
    return None


def path_of(name_or_path: str | Path) -> Path:
    """What a user means by a word: the operator of that name, or else the path."""
    given = Path(name_or_path)
    named = workspace_root() / OPERATORS / given
    return named if given.parts not in ((), ("..",)) and named.is_dir() else given
