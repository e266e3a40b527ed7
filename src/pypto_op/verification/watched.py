"""The files that an operator's verdict rests on, and noticing when one is saved."""

import contextlib
import importlib.util
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import watchfiles

from pypto_op.spec.folder import Operator
from pypto_op.spec.stages import interfaces_file

_QUIET_MILLISECONDS = 10  # after which an editor has finished writing
_PATTERNS = ("[!.]*.py", "[!._]*/[!.]*.py")  # not an editor's hidden files, nor what bisect writes in _debug


class Watched:
    """Watches folders and not files, since many editors save by renaming."""

    def __init__(self, operator: Operator, also: Iterable[Path] = ()) -> None:
        self._operator = operator
        self._files: set[Path] = set()
        self._changed: set[Path] = set()
        self._folders: set[Path] = set()
        self._watchers: list[Iterator[set[tuple[watchfiles.Change, str]]]] = []
        self._watch(also)
        self.accept()

    def accept(self) -> None:
        """Take the files as they are now for the ones that are being verified."""
        for path in self.changed():
            # A module outside the workspace is imported as usual, and its cache would miss an edit within a second.
            with contextlib.suppress(OSError):
                Path(importlib.util.cache_from_source(str(path))).unlink()
        self._changed.clear()
        self._accepted_at = time.time()

    def add(self, files: Iterable[Path]) -> None:
        """Watch what a run turned out to import. A file saved since that run began counts as changed."""
        new = {path for path in files if path not in self._files and path.exists()}
        self._watch(new)
        self._changed |= {path for path in new if self._accepted_at <= path.stat().st_mtime <= time.time()}

    def changed(self) -> list[Path]:
        events = [(change, Path(name)) for watcher in self._watchers for change, name in next(watcher)]
        replaced = {path for change, path in events if change != watchfiles.Change.modified}
        if moved := {path for path in self._files if not replaced.isdisjoint(path.parents)}:
            self._watchers, self._folders = [], set()  # they have gone with the old folder
        if events:
            self._watch([])  # a missing module may have been written
        self._changed |= moved | (self._files & {path for _, path in events})
        return sorted(self._changed)

    def wait(self) -> list[Path]:
        while not (changed := self.changed()):
            pass  # each look waits a moment
        return changed

    def _watch(self, files: Iterable[Path]) -> None:
        operator = self._operator
        own = [path for pattern in _PATTERNS for path in operator.path.glob(pattern)]
        known = [*files, *operator.sources(own), operator.spec, operator.cases_file, interfaces_file(operator)]
        self._files |= {path.resolve() for path in known}
        folders = {*operator.import_path(), operator.path.parent, *(path.parent for path in self._files)}
        if new := set(filter(Path.is_dir, folders - self._folders)):
            self._folders |= new
            timing = {"step": _QUIET_MILLISECONDS, "rust_timeout": _QUIET_MILLISECONDS, "yield_on_timeout": True}
            self._watchers.append(watchfiles.watch(*new, watch_filter=None, recursive=False, **timing))  # type: ignore[arg-type]
            next(self._watchers[-1])  # which starts it
