"""The trials of `tune` so far, kept in the cache so that a second run goes on from them."""

import hashlib
import threading
from pathlib import Path

import msgspec

from pypto_op.files import cache_dir, write_atomically
from pypto_op.records.benchmark import Entry


class Journal:
    """`conditions` is all that the results depend on. Other conditions have another journal."""

    def __init__(self, op: str, conditions: object) -> None:
        digest = hashlib.sha256(msgspec.json.encode(conditions, order="sorted")).hexdigest()[:16]
        self.path: Path = cache_dir() / "tuning" / f"{op}-{digest}.json"
        self._writing = threading.Lock()
        try:
            self.entries = msgspec.json.decode(self.path.read_bytes(), type=list[Entry])
        except (FileNotFoundError, msgspec.DecodeError):
            self.entries = []

    def record(self, entry: Entry) -> None:
        """It replaces an earlier entry for the same sizes."""
        with self._writing:
            entries = {frozenset(each.partition.items()): each for each in [*self.entries, entry]}
            self.entries = list(entries.values())
            write_atomically(self.path, msgspec.json.encode(self.entries))
