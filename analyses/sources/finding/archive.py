"""Unpacks a trace that came as a tar or zip archive: as plain files, with no links, devices, owners or modes."""

import errno
import json
import lzma
import shutil
from contextlib import closing
from pathlib import Path, PurePosixPath

from analyses.base.cancel import checkpoint
from analyses.base.errors import LimitError, TraceError
from analyses.base.limits import Limit
from analyses.sources.finding.members import DAMAGE, Member, MemberKind, members
from analyses.sources.formats.known import FORMATS

_SKIPPED = ".skipped"
_RESERVED = (_SKIPPED, ".contents")  # the second is the cache's
_ADVICE = "unpack it yourself and open the folder"


def unpack(archive: Path, target: Path) -> None:
    unpacking = _Unpacking(archive, target)
    try:
        with closing(members(archive)) as each:
            for member in each:
                checkpoint()
                unpacking.add(member)
        unpacking.copy_links()
    except (*DAMAGE, OSError) as error:
        if isinstance(error, lzma.LZMAError) and "limit" in str(error):
            memory = f"{Limit.DECOMPRESSOR_BYTES >> 20} MiB of memory"
            raise LimitError(f"{archive} needs more than {memory}, which is lttui's limit; {_ADVICE}") from None
        if isinstance(error, FileExistsError | NotADirectoryError | IsADirectoryError):
            raise TraceError(f"{archive} has a file and a folder of one name; {_ADVICE}") from None
        if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
            raise TraceError(f"{archive} has a member whose name is too long for the cache's file system") from None
        if isinstance(error, OSError) and error.errno:  # gzip and bz2 report damage as an OSError with no number
            raise
        cause = str(error).partition("\n")[0].rstrip(":")
        raise TraceError(f"{archive} cannot be unpacked ({cause}); fetch it again, or unpack it yourself") from None
    (target / _SKIPPED).write_text(json.dumps(unpacking.skipped))


def skipped_members(target: Path, inside: Path) -> list[tuple[Path, str]]:
    """What the archive that was unpacked to `target` has under this path or on the way to it, and `target` lacks."""
    skipped: dict[str, str] = json.loads((target / _SKIPPED).read_text())
    near = [name for name in skipped if Path(name).is_relative_to(inside) or inside.is_relative_to(name)]
    return [(target / name, f"{target / name} {skipped[name]}") for name in near]


class _Unpacking:
    def __init__(self, archive: Path, target: Path) -> None:
        self._archive = archive
        self._target = target
        self._room = min(Limit.ARCHIVE_BYTES, shutil.disk_usage(target).free // 2)
        self._plausible = max(Limit.ARCHIVE_RATIO * archive.stat().st_size, Limit.ARCHIVE_BYTES_AT_ANY_RATIO)
        self._largest = {name: size for format in FORMATS for name, size in format.largest_files.items()}
        self._bytes = self._count = self._name_bytes = 0
        self._links: dict[PurePosixPath, str] = {}
        self.skipped: dict[str, str] = {}  # why, by path

    def add(self, member: Member) -> None:
        path = _from_root(member.name)
        if ".." in path.parts:
            raise TraceError(
                f"{self._archive} has a member outside its own folder ({member.name[:200]!r}), so it is not unpacked"
            )
        self._name_bytes += len(member.name) + len(member.target)
        self._admit(path, member.size)
        self._links.pop(path, None)  # a later member replaces an earlier one
        if member.kind is MemberKind.UNREAD:
            self.skipped[str(path)] = member.problem
        elif member.kind is MemberKind.FOLDER or not path.parts or path.parts[0] in _RESERVED:
            return
        elif member.kind is MemberKind.LINK:
            is_named_twice = _from_root(member.target) == path and (self._target / path).is_file()
            if not is_named_twice:  # tar stores that as a hard link to itself
                self._links[path] = member.target
        else:
            with self._place(path).open("wb") as file:
                file.writelines(member.content)

    def copy_links(self) -> None:
        """A link to one of the archive's files becomes a copy. It may lead to a later member, so this comes last."""
        for path in self._links:
            checkpoint()
            source = self._follow(path)
            if source is None:
                self.skipped[str(path)] = "is a link to something that is not in the archive"
            elif source.is_dir():
                self.skipped[str(path)] = f"is a link to the folder {source}"
            else:
                self._admit(path, source.stat().st_size)
                shutil.copyfile(source, self._place(path))

    def _follow(self, link: PurePosixPath) -> Path | None:
        for _ in range(Limit.LINK_STEPS):
            link = _from_root(self._links[link])
            if link not in self._links:
                return self._target / link if ".." not in link.parts and (self._target / link).exists() else None
        return None

    def _place(self, path: PurePosixPath) -> Path:
        """Where a file goes, once its folders are made. They count as members, whether or not they are listed."""
        file = self._target / path
        if not file.parent.is_dir():
            self._count += sum(not (self._target / folder).is_dir() for folder in path.parents)
            file.parent.mkdir(parents=True)
        return file

    def _admit(self, path: PurePosixPath, size: int) -> None:
        """Count a member, before any of it is written."""
        self._bytes += size
        self._count += 1
        if self._bytes > self._room:
            raise LimitError(
                f"{self._archive} unpacks to more than {self._room / 2**30:.1f} GiB (the limit is "
                f"{Limit.ARCHIVE_BYTES >> 30} GiB, or half of the cache's free space); {_ADVICE}"
            )
        if len(path.parts) > Limit.ARCHIVE_DEPTH:
            excess = f"has folders more than {Limit.ARCHIVE_DEPTH} deep"
        elif self._count > Limit.ARCHIVE_MEMBERS:
            excess = f"has more than {Limit.ARCHIVE_MEMBERS:,} members"
        elif self._name_bytes > Limit.ARCHIVE_NAME_BYTES:
            excess = f"has names that together take more than {Limit.ARCHIVE_NAME_BYTES >> 20} MiB"
        elif size > self._largest.get(path.name, size):
            excess = f"has a file {path} larger than {self._largest[path.name] >> 20} MiB"
        elif self._bytes > self._plausible:
            excess = f"unpacks to more than {Limit.ARCHIVE_RATIO:,} times its size"
        else:
            return
        raise LimitError(f"{self._archive} {excess}, which is lttui's limit; {_ADVICE}")


def _from_root(name: str) -> PurePosixPath:
    """tar drops the slash that an absolute path starts with."""
    return PurePosixPath(name.lstrip("/"))
