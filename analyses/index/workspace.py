"""Where the opening of one trace keeps what it makes: in the cache, or else in a temporary folder."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from analyses.base.folders import make_private
from analyses.index.cache import Cache


class Workspace:
    """Its entries are safe from eviction until it is closed or gone. A temporary folder goes then, or at exit."""

    def __init__(self, cache: Cache) -> None:
        self.cache_folder = cache.folder
        self.notes: list[str] = []
        self._cache = cache
        self._stand_in: Cache | None = None
        self._temporary: tempfile.TemporaryDirectory[str] | None = None

    def find(self, name: str) -> Path | None:
        found = self._cache.find(name)
        return self._stand_in.find(name) if found is None and self._stand_in else found

    def make(self, name: str, fill: Callable[[Path], None], expected_size: int = 0) -> Path:
        cache = self._writable()
        with cache.draft(name, expected_size) as draft:
            fill(draft)
        return cache.folder / name

    def find_or_make(self, name: str, fill: Callable[[Path], None]) -> Path:
        return self.find(name) or self.make(name, fill)

    def keep_nothing(self) -> Path:
        """Use a temporary folder from now on. Returns that folder."""
        self._temporary = tempfile.TemporaryDirectory(prefix="lttui-")
        self._stand_in = Cache(Path(self._temporary.name))
        return self._stand_in.folder

    @contextmanager
    def tidying(self) -> Iterator[None]:
        """Remove a temporary folder after an error: a signal may end the process before this is collected."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for cache in filter(None, (self._cache, self._stand_in)):
            cache.locks.clear()
        if self._temporary:
            self._temporary.cleanup()

    def _writable(self) -> Cache:
        if self._stand_in:
            return self._stand_in
        try:
            make_private(self._cache.folder)
            tempfile.TemporaryFile(dir=self._cache.folder).close()
        except OSError as error:
            self.notes.append(
                f"cannot write to the cache {self._cache.folder} ({error.strerror}), so the index is not kept; "
                "--cache-dir names another place"
            )
            self.keep_nothing()
        return self._stand_in or self._cache
