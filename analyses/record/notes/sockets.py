"""The sockets of a network namespace. Sources: Documentation/networking/proc_net_tcp.rst and net/unix/af_unix.c."""

import re
import struct
from collections.abc import Iterator
from ipaddress import IPv6Address, ip_address

from analyses.base.names import decode
from analyses.model.io.descriptors import Descriptor
from analyses.record.system import System

_INTERNET = re.compile(rb" *\d+: (\w+):(\w+) (\w+):(\w+) (\w+)(?: +\S+){5} (\d+) ")
_UNIX = re.compile(rb"\w+: \w+ \w+ (\w+) \w+ (\w+) +(\d+) ?(.*)")
_TCP_LISTENING, _UNIX_LISTENING, _UNIX_CONNECTED = b"0A", b"00010000", b"03"
_SOCKET = Descriptor(0, 0, 0)


def find_sockets(system: System, process: int, wanted: set[int], found: dict[int, Descriptor]) -> Iterator[None]:
    """Adds those with these inodes that are in the process's namespace. It yields after each line."""
    for table in ("tcp", "tcp6", "udp", "udp6"):
        yield from _internet(system.lines(f"proc/{process}/net/{table}"), table[:3], wanted, found)
    yield from _unix(system.lines(f"proc/{process}/net/unix"), wanted, found)


def _internet(lines: Iterator[bytes], protocol: str, wanted: set[int], found: dict[int, Descriptor]) -> Iterator[None]:
    """The kernel lists the listeners first."""
    listeners = set()
    for match in filter(None, map(_INTERNET.match, lines)):
        address, port, peer_address, peer_port, state, inode = match.groups()
        if is_listening := state == _TCP_LISTENING:
            listeners.add((address, port))
        if int(inode) in wanted:
            peer = _endpoint(peer_address, peer_port) if int(peer_port, 16) else ""
            found[int(inode)] = _SOCKET._replace(
                protocol=protocol,
                local=_endpoint(address, port),
                peer=peer,
                is_listening=is_listening,
                is_accepted=bool(peer and listeners & {(address, port), (b"0" * len(address), port)}),
            )
        yield


def _endpoint(words: bytes, port: bytes) -> str:
    """The address is printed as 32-bit words, each in the machine's byte order."""
    address = ip_address(b"".join(struct.pack("=I", int(word, 16)) for word in re.findall(b".{8}", words)))
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return f"[{address}]:{int(port, 16)}" if address.version == 6 else f"{address}:{int(port, 16)}"


def _unix(lines: Iterator[bytes], wanted: set[int], found: dict[int, Descriptor]) -> Iterator[None]:
    """An accepted socket has its listener's path. A client's has none, or one of its own."""
    listeners, connected = set(), {}
    for match in filter(None, map(_UNIX.match, lines)):
        flags, state, inode, path = match.groups()
        if is_listening := flags == _UNIX_LISTENING:
            listeners.add(path)
        if int(inode) in wanted:
            found[int(inode)] = _SOCKET._replace(protocol="unix", path=decode(path), is_listening=is_listening)
            if path and state == _UNIX_CONNECTED:
                connected[int(inode)] = path
        yield
    for inode, path in connected.items():
        found[inode] = found[inode]._replace(is_accepted=path in listeners)
        yield
