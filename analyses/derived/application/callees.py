"""Finds the files that functions lie in, from LTTng-UST's state dump and its events for loaded libraries."""

from collections.abc import Mapping
from dataclasses import dataclass

from analyses.sources.formats.values import Value

MAPPING_EVENTS = ("lttng_ust_statedump:bin_info", "lttng_ust_lib:load", "lttng_ust_dl:dlopen")
BUILD_ID_EVENTS = ("lttng_ust_statedump:build_id", "lttng_ust_lib:build_id", "lttng_ust_dl:build_id")


@dataclass
class _Loaded:
    size: int
    path: str
    is_relocated: bool
    build_id: str = ""


class LoadedFiles:
    def __init__(self) -> None:
        self._files: dict[tuple[int, int], list[_Loaded]] = {}  # by process and base address; an exec may reuse both

    def note(self, process: int, fields: Mapping[str, Value]) -> None:
        match fields:
            case {"baddr": int(base), "memsz": int(size), "path": str(path)}:
                self._files.setdefault((process, base), []).append(_Loaded(size, path, bool(fields.get("is_pic", 1))))
            case {"baddr": int(base), "build_id": list(octets)} if (process, base) in self._files:
                build_id = "".join(f"{octet & 0xFF:02x}" for octet in octets if isinstance(octet, int))
                self._files[process, base][-1].build_id = build_id

    def find(self, process: int, address: int) -> tuple[str, str, int] | None:
        """A path, a build id and the address in that file. None unless just one file can be meant."""
        found = {
            (file.path, file.build_id, address - base if file.is_relocated else address)
            for (owner, base), files in self._files.items()
            for file in files
            if owner == process and base <= address < base + file.size
        }
        return found.pop() if len(found) == 1 else None
