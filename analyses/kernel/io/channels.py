"""Follows each end of a connection, and outputs what passes through it as messages.

A message is all that an end reads, or writes, before it turns to do the other. Socket events tell them where the
kernel has those, and else the syscalls do. Which end is the server is left to `analyses.queries.requests`.
"""

import cython
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.state import Cpu, OpenEnd, Socket, Thread
from cython.cimports.analyses.model.io.syscalls import Syscall, Target, Use
from cython.cimports.analyses.model.lists import Opened, Protocol
from cython.cimports.analyses.model.records import Call, Kind, Missing, SocketEvent
from cython.cimports.analyses.model.tables import Direction, MessageFlag, MessageSpan, Mode, Reason, ThreadId
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state
from analyses.model import tables
from analyses.model.recording import Family, Recording


def descriptor_key(thread: Thread, descriptor: int) -> int:
    """Where the trace does not tell a thread's process, it has descriptors of its own."""
    return (thread.process if thread.process > 0 else -thread.thread) * Socket.DESCRIPTORS + descriptor


class Channels:
    def __init__(self, machine: Machine, recording: Recording) -> None:
        self.machine = machine
        self.has_sockets = False  # until one of their reads or writes is seen
        self.has_states = recording.has(Family.CONNECTIONS)
        self.messages = Pages(tables.MessageSpan.width)
        self.ends = Rows(state.OpenEnd.width)
        self.create()  # 0 stands for none, and -1 in a map for one that is gone
        self.by_descriptor, self.by_socket, self.by_cookie = IntMap(), IntMap(), IntMap()

    def end(self, number: int) -> OpenEnd:
        return cython.cast(cython.pointer[OpenEnd], self.ends.at(number))

    def create(self) -> int:
        """This may move all ends in memory."""
        end = cython.cast(cython.pointer[OpenEnd], self.ends.add())
        end.number = self.ends.count - 1
        end.descriptor = end.opened = end.established = end.closed = end.named_at = end.arrival = -1
        return end.number

    def of_descriptor(self, thread: Thread, descriptor: int) -> OpenEnd:
        key = descriptor_key(thread, descriptor)
        if self.by_descriptor.get(key) <= 0:
            self.by_descriptor.put(key, self.create())
        end = self.end(self.by_descriptor.get(key))
        end.thread, end.descriptor = thread.thread, descriptor
        return end

    def enter(self, thread: Thread, syscall: Syscall, record: Call) -> None:
        thread.descriptor, thread.just_closed = -1, 0
        if syscall.target == Target.FILE and syscall.use not in (Use.ACCEPTS, Use.CONNECTS, Use.CLOSES):
            return
        descriptor = record.first << 32 >> 32  # the rest of its register may be anything
        if not 0 <= descriptor < Socket.DESCRIPTORS or thread.thread < ThreadId.FIRST:
            return
        if record.process > 0:
            thread.process = record.process
        flags = record.fourth if syscall.flags_at == 4 else record.third if syscall.flags_at == 3 else 0
        if flags > 0 and flags & Socket.NOT_THE_DATA:
            return
        thread.descriptor, thread.call_begin, thread.woke, thread.sent_to = descriptor, self.machine.now, 0, 0
        if syscall.use == Use.CONNECTS:
            end = self.of_descriptor(thread, descriptor)
            if end.how != Opened.CONNECTED:  # a program may call it again, to learn the result
                end.how, end.opened, end.is_socket = Opened.CONNECTED, self.machine.now, True

    def leave(self, thread: Thread, syscall: Syscall, result: int) -> None:
        descriptor, thread.descriptor = thread.descriptor, -1
        if syscall.use == Use.CLOSES:
            self.close(thread, descriptor)
        elif syscall.use == Use.ACCEPTS and 0 <= result < Socket.DESCRIPTORS:
            self.close(thread, result)
            thread.just_closed = 0
            end = self.of_descriptor(thread, result)
            end.how, end.opened, end.is_socket = Opened.ACCEPTED, self.machine.now, True
        elif syscall.use == Use.CONNECTS and result == 0:
            end = self.of_descriptor(thread, descriptor)
            if end.established < 0:
                end.established = self.machine.now
        elif syscall.use in (Use.READS, Use.WRITES, Use.SENDS_FILE) and result > 0 and not self.has_sockets:
            end = self.of_descriptor(thread, descriptor)
            end.is_socket |= syscall.target == Target.SOCKET
            if syscall.use == Use.READS:
                self.transfer(end, thread, Direction.IN, self.machine.now, result)
            else:
                self.transfer(end, thread, Direction.OUT, thread.call_begin, result)

    def is_in_channel(self, thread: Thread) -> bool:
        """Whether its write is to a socket or a pipe. One to a pipe wakes the reader, or else soon waits for it."""
        end = self.end(max(self.by_descriptor.get(descriptor_key(thread, thread.descriptor)), 0))
        has_woken = thread.woke != 0 and self.machine.thread(thread.woke).made_syscall != 0
        return end.is_socket != 0 or has_woken or thread.awake_since > thread.call_begin

    def transfer(self, end: OpenEnd, thread: Thread, direction: int, time: int, size: int) -> None:
        has_slept = thread.awake_since > end.last
        if direction != end.direction:
            if end.direction:
                end.has_turned = True
                if end.direction == Direction.IN:
                    end.longest_in = max(end.longest_in, time - end.begin + max(end.queued, 0))
                else:
                    end.longest_out = max(end.longest_out, time - end.begin)
                self.output(end)
            end.direction, end.begin, end.first_thread = direction, time, thread.thread
            end.queued = time - end.arrival if direction == Direction.IN and end.arrival >= 0 else -1
            end.size = end.woke = end.parts = 0
            end.flags = MessageFlag.AFTER_SLEEP if has_slept else 0
            if has_slept and thread.last_reason in (Reason.NETWORK, Reason.PACKET):
                end.flags |= MessageFlag.FROM_NETWORK
        elif has_slept and thread.awake_since <= time:
            end.flags |= MessageFlag.PAUSED
            if direction == Direction.OUT and size == end.last_size and thread.last_reason == Reason.TIMER:
                end.flags |= MessageFlag.REPEATED
        if direction == Direction.IN:
            end.arrival = -1
        elif not end.woke:
            end.woke, thread.woke = thread.woke, 0
        end.size, end.parts, end.lasted = end.size + size, end.parts + 1, time - end.begin
        end.thread, end.last, end.last_size = thread.thread, self.machine.now, size

    def output(self, end: OpenEnd) -> MessageSpan:
        span = cython.cast(cython.pointer[MessageSpan], self.messages.add(0))
        span.track, span.begin, span.end, span.state = 0, end.begin, self.machine.now, end.direction
        span.thread, span.channel_end, span.queued = end.first_thread, end.number, end.queued
        span.size, span.woke, span.flags = end.size, end.woke, end.flags
        span.parts, span.lasted = end.parts, end.lasted
        return span

    def close(self, thread: Thread, descriptor: int) -> None:
        key = descriptor_key(thread, descriptor)
        if self.by_descriptor.get(key) <= 0:
            return
        end = self.end(self.by_descriptor.get(key))
        if not end.is_socket and not end.has_turned:  # a file or a pipe, whose row can serve the next one
            end.direction = 0
            return
        self.by_descriptor.put(key, -1)
        if end.direction:
            self.output(end)
        end.direction, end.closed, thread.just_closed = 0, self.machine.now, end.number
        is_followed = self.has_states and end.protocol == Protocol.TCP  # then its states tell when it is really gone
        if end.socket and not is_followed:
            self.by_socket.put(end.socket, -1)

    def output_open(self) -> None:
        """The message under way at each end, and what lies unread in it. The ends stay as they are."""
        for number in range(1, self.ends.count):
            end = self.end(number)
            if end.direction and (end.is_socket or end.has_turned):
                self.output(end)
            if end.arrival >= 0 and end.closed < 0 and end.thread:
                span = self.output(end)
                span.state, span.begin, span.thread = Direction.UNREAD, end.arrival, end.thread
                span.queued = span.size = span.woke = span.parts = span.lasted = span.flags = 0

    def update(self, cpu: Cpu, record: SocketEvent) -> None:
        thread, now = self.machine.thread(cpu.current), self.machine.now
        is_new = record.kind == Kind.SOCKET_STATE and record.state in (Socket.SYN_SENT, Socket.SYN_RECV)
        is_known = record.socket != Missing.VALUE or record.cookie > 0
        if not is_known or record.family not in (Missing.VALUE, Socket.UNIX, Socket.INET, Socket.INET6):
            return
        self.has_sockets |= record.kind in (Kind.SOCKET_READ, Kind.SOCKET_WRITE)
        number = self.of_socket(record, is_new)
        if self.is_callers(cpu, thread, record):
            number = self.bind(thread, number)
        end = self.end(number)
        if record.port > 0 and record.peer_port > 0 and end.named_at < 0:
            end.port, end.peer_port = record.port, record.peer_port
            if record.kind != Kind.SEGMENT:
                end.named_at, end.named_on = now, cpu.cpu
        end.has_events |= record.kind != Kind.SOCKET_STATE
        if record.kind == Kind.SOCKET_STATE:
            self.change_state(cpu, end, record)
        elif record.kind == Kind.SOCKET_READY or (record.kind == Kind.SEGMENT and record.length > 0):
            if end.arrival < 0 and not end.is_hung_up:
                end.arrival = now
            if record.family == Socket.UNIX and not cpu.depth:
                thread.sent_to = end.number
        elif record.kind == Kind.TCP_READ and thread.descriptor < 0 and not self.has_sockets:
            is_ring = cpu.mode == Mode.USER or self.machine.syscall(cpu.mode).use == Use.SUBMITS
            if is_ring and end.arrival >= 0 and not cpu.depth:
                self.transfer(end, thread, Direction.IN, now, 0)
                self.output(end).flags = MessageFlag.BY_RING
                end.direction = 0
            end.arrival = -1  # else it is read by the kernel itself, or in a call that began before the trace
        elif record.kind == Kind.SOCKET_READ and record.length > 0 and not record.flags & Socket.NOT_THE_DATA:
            self.transfer(end, thread, Direction.IN, now, record.length)
        elif record.kind == Kind.SOCKET_WRITE and record.length > 0:
            self.transfer(
                end, thread, Direction.OUT, thread.call_begin if thread.descriptor >= 0 else now, record.length
            )
            if record.family == Socket.UNIX:
                end.peer, thread.sent_to = thread.sent_to, 0

    def change_state(self, cpu: Cpu, end: OpenEnd, record: SocketEvent) -> None:
        if record.state == Socket.SYN_RECV:
            end.how = Opened.ACCEPTED
        elif record.state == Socket.SYN_SENT and end.how != Opened.CONNECTED:  # through io_uring
            end.how, end.opened, end.thread = Opened.CONNECTED, self.machine.now, cpu.current
        elif record.state == Socket.ESTABLISHED:
            end.established = self.machine.now
        elif record.state in (Socket.CLOSE_WAIT, Socket.CLOSE):  # a FIN also makes the socket ready
            end.is_hung_up = True
        if record.state == Socket.CLOSE and end.closed < 0:
            end.closed = self.machine.now

    def of_socket(self, record: SocketEvent, is_new: bool) -> int:
        """Pointers are reused, and in Linux 6.1 `tcp_probe` has only the cookie."""
        number = 0 if is_new or record.socket == Missing.VALUE else self.by_socket.get(record.socket)
        known = self.by_cookie.get(record.cookie) if record.cookie > 0 else 0
        if known and known != number:
            if number <= 0:
                number = known
            elif self.end(number).arrival < 0:
                self.end(number).arrival, self.end(known).arrival = self.end(known).arrival, -1
        if number <= 0:
            number = self.create()
        end = self.end(number)
        end.is_socket = True
        end.protocol = Protocol.TCP if record.protocol == Missing.VALUE else record.protocol
        if record.socket != Missing.VALUE:
            end.socket = record.socket
            self.by_socket.put(record.socket, number)
        if record.cookie > 0:
            end.cookie = record.cookie
            self.by_cookie.put(record.cookie, number)
        return number

    def is_callers(self, cpu: Cpu, thread: Thread, record: SocketEvent) -> bool:
        """Whether the event is about the descriptor that the running thread has passed to its syscall."""
        if cpu.depth or thread.thread < ThreadId.FIRST:
            return False
        if record.kind != Kind.SOCKET_STATE:
            return thread.descriptor >= 0 and record.kind in (Kind.SOCKET_READ, Kind.SOCKET_WRITE, Kind.TCP_READ)
        if record.state in (Socket.FIN_WAIT1, Socket.LAST_ACK):  # `fput` may leave that until close has returned
            return thread.descriptor >= 0 or thread.just_closed > 0
        return thread.descriptor >= 0 and record.state == Socket.SYN_SENT

    def bind(self, thread: Thread, number: int) -> int:
        """What is known under the descriptor and under the socket becomes one end."""
        key = descriptor_key(thread, thread.descriptor)
        socket = self.end(number)
        own = self.end(max(self.by_descriptor.get(key), 0) if thread.descriptor >= 0 else thread.just_closed)
        is_in_use = socket.direction or socket.has_turned
        if own.number in (0, number) or own.socket or own.cookie or is_in_use:
            if thread.descriptor >= 0:
                self.by_descriptor.put(key, number)
                socket.descriptor, socket.thread = thread.descriptor, thread.thread
            return number
        own.socket, own.cookie, own.protocol, own.is_socket = socket.socket, socket.cookie, socket.protocol, True
        own.port, own.peer_port = socket.port, socket.peer_port
        own.named_at, own.named_on = socket.named_at, socket.named_on
        own.arrival, own.is_hung_up = socket.arrival, socket.is_hung_up
        own.established, own.how = max(own.established, socket.established), own.how or socket.how
        socket.successor, socket.arrival, socket.port = own.number, -1, 0
        if own.socket:
            self.by_socket.put(own.socket, own.number)
        if own.cookie:
            self.by_cookie.put(own.cookie, own.number)
        return own.number
