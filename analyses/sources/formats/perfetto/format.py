"""Recognises a Perfetto trace, which has no magic number: it is a row of packets, each with the same tag."""

import re
from typing import TYPE_CHECKING

from analyses.base.errors import NoSchedulingError
from analyses.sources.formats.format import START_BYTES, Reading
from analyses.sources.formats.tracepoints.format import TracepointFormat

if TYPE_CHECKING:
    from analyses.sources.formats.source import Source
    from analyses.sources.formats.tracepoints.container import Container, DataFile

_PACKET = re.compile(rb"\n([\x80-\xff]{0,4}[\x00-\x7f])")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x10-\x1a]")
_LARGE_FIRST_FIELDS = (b"\x0a", b"\x92\x03", b"\xaa\x08")  # a bundle, or compressed packets
_ENOUGH_PACKETS = 3


class PerfettoTrace(TracepointFormat):
    name = "Perfetto"

    def takes_file(self, start: bytes) -> bool:
        at = count = 0
        while count < _ENOUGH_PACKETS and (packet := _PACKET.match(start, at)):
            at = packet.end() + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(packet[1]))
            count += 1
            if at > len(start) and count == 1 and not start.startswith(_LARGE_FIRST_FIELDS, packet.end()):
                return False
        is_whole = count == _ENOUGH_PACKETS or at >= min(len(start), START_BYTES - 6)
        return bool(count and is_whole and _NOT_TEXT.search(start[:512]))

    def container(self, files: list["DataFile"], reading: Reading) -> "Container":
        from analyses.sources.formats.perfetto.container import PerfettoContainer

        return PerfettoContainer(files, reading.derived)

    def source_of(self, container: "Container", reading: Reading) -> "Source":
        from analyses.sources.formats.perfetto.alone import TrackEventsAlone

        try:
            return super().source_of(container, reading)
        except NoSchedulingError as lack:
            log = container.user_log()
            if log.pieces:
                return TrackEventsAlone(container.findings, log)
            raise NoSchedulingError(f"{lack} ({log.warnings[0]})") if log.warnings else lack from None
