"""debuginfod's files, by build id: from the cache that its clients share, or from a server that the user has named.

Sources: debuginfod-client-config(7) and debuginfod(8) of elfutils.
"""

import os
import re
import threading
import time
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Literal

from analyses.base.cancel import checkpoint
from analyses.base.limits import Limit
from analyses.base.names import printable
from analyses.symbols.files.debug_files import sound
from analyses.symbols.files.elf import Elf
from analyses.symbols.places import Handle

Kind = Literal["debuginfo", "executable"]
_BUILD_ID = re.compile(r"(?:[0-9a-f]{2}){2,64}")
_CHUNK_BYTES = 1 << 20
_POLL_S = 0.05
_NOT_FOUND = 404


def cache_folder() -> Path:
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (never raises)
    if given := os.environ.get("DEBUGINFOD_CACHE_PATH"):
        return Path(given)
    if os.path.isdir(older := home / ".debuginfod_client_cache"):  # noqa: PTH112 (never raises)
        return older
    return Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache", "debuginfod_client")


class _UnusableError(Exception):
    """Says what is wrong with one file of a server's."""


class Debuginfod:
    def __init__(self, servers: tuple[str, ...] = ()) -> None:
        self._servers = servers
        self._failed: dict[str, str] = {}  # servers that are not asked again, and why
        self._problems: dict[str, str] = {}  # by build id

    def find(self, build_id: str, kind: Kind) -> Elf | None:
        if not _BUILD_ID.fullmatch(build_id):
            return None
        path = cache_folder() / build_id / kind
        for server in self._servers:
            if _checked(path, build_id):
                break
            if problem := self._failed.get(server) or self._fetch(server, build_id, path):
                self._problems[build_id] = printable(problem)
        return _checked(path, build_id)

    def problem(self, build_id: str) -> str:
        """Why no server gave a file."""
        return self._problems.get(build_id, "")

    def _fetch(self, server: str, build_id: str, path: Path) -> str:
        """Returns what went wrong. Only a whole file of that build gets its name in the cache."""
        try:
            path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=path.parent.parent, prefix=".lttui-") as file:
                if problem := self._download(server, f"buildid/{build_id}/{path.name}", file):
                    return problem
                file.flush()
                if not _checked(Path(file.name), build_id):
                    return f"{server} sent a file that is not of that build"
                path.parent.mkdir(0o700, exist_ok=True)
                Path(file.name).replace(path)
                Path(file.name).touch()  # for the `with` to remove
        except OSError as error:
            return f"{path.parent.parent} cannot be written ({error.strerror})"
        return ""

    def _download(self, server: str, path: str, file: IO[bytes]) -> str:
        """In a thread, since no timeout of a socket's bounds the look-up of a name, or headers that trickle."""
        from http.client import HTTPException

        outcome: list[str] = []

        def run() -> None:
            try:
                _get(f"{server.rstrip('/')}/{path}", file)
                outcome.append("")
            except _UnusableError as error:
                outcome.append(f"{server} {error}")
            except (OSError, HTTPException, ValueError) as error:
                reason = getattr(error, "reason", error)
                self._failed.setdefault(server, f"{server} failed ({getattr(reason, 'strerror', '') or reason})")
                outcome.append(self._failed[server])

        deadline = time.monotonic() + Limit.FETCH_SECONDS
        (thread := threading.Thread(target=run, daemon=True)).start()
        while not outcome and time.monotonic() < deadline:
            checkpoint()
            thread.join(_POLL_S)
        if not outcome:
            self._failed[server] = f"{server} took longer than lttui's limit of {Limit.FETCH_SECONDS:g} s"
        return outcome[0] if outcome else self._failed[server]


def _get(url: str, file: IO[bytes]) -> None:
    """It ends at its next write once the file is closed."""
    from urllib import request
    from urllib.error import HTTPError

    opener = request.OpenerDirector()  # the usual one would follow a redirect to FTP
    handlers = request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler, request.HTTPRedirectHandler
    for handler in (*handlers, request.HTTPErrorProcessor, request.HTTPDefaultErrorHandler, request.UnknownHandler):
        opener.add_handler(handler())
    too_large = _UnusableError(f"has a file that is larger than lttui's limit of {Limit.FETCHED_BYTES >> 20:,} MiB")
    try:
        response = opener.open(url, timeout=Limit.FETCH_SILENCE_SECONDS)
    except HTTPError as error:
        error.close()
        raise _UnusableError("does not have it" if error.code == _NOT_FOUND else f"answered {error.code}") from None
    with response:
        if (response.length or 0) > Limit.FETCHED_BYTES:
            raise too_large
        while chunk := response.read1(_CHUNK_BYTES):
            if file.tell() + len(chunk) > Limit.FETCHED_BYTES:
                raise too_large
            file.write(chunk)
        if response.length:
            raise _UnusableError("sent only part of it")


def _checked(path: Path, build_id: str) -> Elf | None:
    return next((elf for elf in sound([Handle(path)]) if elf.build_id == build_id), None)
