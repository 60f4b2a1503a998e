"""A request is what a server reads from a channel, up to its answer on that channel.

    begin ──connecting──> sent ──> arrived ──queued──> taken ──served──> answered ──> received
    client                                             server thread                  client

Either side may be on another machine. A time that the trace does not show is -1, and a thread or an end is 0.
"""

from enum import IntEnum

from analyses.native.struct import Struct


class KnownBy(IntEnum):
    SOCKETS = 0
    SYSCALLS = 1
    WAKEUPS = 2


class RequestFlag(IntEnum):
    UNANSWERED = 1  # by the time that its channel closed, or the trace ended
    OVERLAPPED = 2  # more came on its channel before any answer, so which that answered is unknown
    RESENT = 4  # its client asked again, after a time limit ran out
    HANDSHAKE_RESENT = 8  # its connection took as long as TCP waits before it tries again
    ROLE_GUESSED = 16  # the connection is older than the trace, and no port tells which end is the server
    UNPROVEN = 32  # and what it has carried does not show that its messages are requests at all
    DROPPED = 64  # it stands for connections from afar that a full listen queue dropped, until they likely tried again
    ANSWER_UNSEEN = 128  # no event tells of its server's writes, so it is known only until it was taken


class Request(Struct):
    begin: int  # the first and the last of the times below
    end: int
    connected: int  # for the first request of a connection that was made for it
    sent: int
    arrived: int
    taken: int
    answered: int
    reply_arrived: int
    received: int
    client: int
    server: int  # the thread that answered, or else the one that took it or would have
    taker: int
    client_end: int
    server_end: int
    service: int
    known_by: int
    flags: int

    @property
    def queued_ns(self) -> int | None:
        if self.arrived < 0:
            return None
        return (self.taken if self.taken >= 0 else self.end) - self.arrived
