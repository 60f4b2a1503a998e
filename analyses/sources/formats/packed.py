"""The names of archives and compressed files. A search goes by these, since looking inside takes time."""

from pathlib import Path

_ARCHIVES = (".zip", ".tar", ".tgz", ".txz", ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst")
_COMPRESSED = (".gz", ".xz", ".bz2", ".zst")


def is_named_as_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES)


def is_named_as_packed(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES + _COMPRESSED)
