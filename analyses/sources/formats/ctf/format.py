"""CTF 1.8 and CTF 2: folders that each hold a metadata file and stream files."""

from pathlib import Path
from typing import TYPE_CHECKING

from analyses.base.errors import Bt2Error, UnsupportedError
from analyses.base.limits import Limit
from analyses.sources.formats.ctf.files import METADATA, STREAM_NAME, has_metadata, starts_with_packet
from analyses.sources.formats.format import Choice, Format, Part, Reading

if TYPE_CHECKING:
    from analyses.sources.formats.ctf.discover import CtfTrace
    from analyses.sources.formats.ctf.listing import CtfEvents
    from analyses.sources.formats.ctf.session import CtfSession


class Ctf(Format):
    name = "CTF"
    joins_parts = True  # the chunks of a rotated session
    unread_folders = ("index",)  # LTTng's list of packets may be stale, and the packets tell the same
    largest_files = {METADATA: Limit.METADATA_BYTES}  # noqa: RUF012 (a Mapping, which is never changed)

    def takes_folder(self, folder: Part) -> bool:
        """Streams without metadata may be a chunk, which another chunk's metadata describes."""
        streams = (file for file in folder.files if STREAM_NAME.fullmatch(file.name))
        return has_metadata(folder) or any(map(starts_with_packet, streams))

    def may_belong(self, path: Path, parts: list[Part]) -> bool:
        """A stream, a chunk among the others in `archives`, or what an archive around the trace lacks."""
        folders = [part.path for part in parts]
        is_stream = path.parent in folders and bool(STREAM_NAME.fullmatch(path.name))
        chunk = path.parent if path.name == "kernel" else path
        is_chunk = chunk.parent.name == "archives" and any(folder.is_relative_to(chunk.parent) for folder in folders)
        return is_stream or is_chunk or any(folder.is_relative_to(path) for folder in folders)

    def choices(self, parts: list[Part]) -> list[Choice]:
        from analyses.sources.formats.ctf.discover import kernel_choices

        return kernel_choices(parts)

    def source(self, reading: Reading) -> "CtfSession":
        from analyses.sources.formats.ctf.session import CtfSession

        return CtfSession(_trace(reading), reading.reader)

    def second_source(self, reading: Reading, lack: UnsupportedError) -> "CtfSession":
        from analyses.sources.formats.ctf.bt2_reader import INSTALL, find_python

        why = f"{lack}, which lttui's own decoder lacks"
        if find_python() is None:
            raise UnsupportedError(f"{why}; {INSTALL}, and lttui will use them") from None
        try:
            source = self.source(reading._replace(reader="bt2"))
        except Bt2Error as error:
            raise UnsupportedError(f"{why}, and {error.failure}; try a later python3-bt2 (CTF 2 needs 2.1)") from None
        source.warnings.append(f"{why}, so it was read with bt2")
        return source

    def events(self, reading: Reading) -> "CtfEvents":
        from analyses.sources.formats.ctf.listing import CtfEvents

        return CtfEvents(_trace(reading))


def _trace(reading: Reading) -> "CtfTrace":
    from analyses.sources.formats.ctf.discover import choose_trace

    if reading.reader == "native":
        return choose_trace(reading.given, reading.parts)
    from analyses.sources.formats.ctf.bt2_reader import load_transcoded, transcode

    copy = reading.derived("bt2", lambda target: transcode(reading.given, reading.parts, target, reading.on_progress))
    return load_transcoded(reading.given, copy)
