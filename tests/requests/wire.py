"""Scenes of servers and their clients. Times are in milliseconds."""

from itertools import count

from analyses.detect.gate import check
from analyses.model.lists import Protocol
from analyses.model.recording import Family
from analyses.model.records import Kind, SocketEvent
from analyses.queries.criteria import Criteria
from analyses.queries.requests.table import requests_of
from tests.support.scene import HARD, MS, NET_RX, SOFTIRQ, Scene

UNIX, INET = 1, 2
ESTABLISHED, SYN_SENT, SYN_RECV, FIN_WAIT1, CLOSE_WAIT = 1, 2, 3, 4, 8
SOCKET_EVENTS = [Family.SOCKETS, Family.TCP_READS]
STEP = 0.01
_numbers = count(1)


def scene_with(sockets, end=3000, cpus=4):
    return Scene(end=end, cpus=cpus, unit=MS, without=[] if sockets else SOCKET_EVENTS)


class End:
    """One end of a connection. Its events are those that the scene's kernel has."""

    def __init__(self, descriptor, port=0, peer_port=0, protocol=Protocol.TCP, process=None):
        self.descriptor, self.protocol, self.socket = descriptor, protocol, 0x1000 * next(_numbers)
        self.ports = {"port": port, "peer_port": peer_port} if port else {}
        self.process = {"process": process} if process else {}

    def event(self, cpu, time, kind, **values):
        if kind == Kind.SOCKET_STATE or cpu.scene.recording.has(Family.SOCKETS):
            family = INET if self.protocol else UNIX
            cpu.add(SocketEvent, kind, time, socket=self.socket, family=family, protocol=self.protocol, **values)
        return cpu

    def becomes(self, cpu, time, state):
        return self.event(cpu, time, Kind.SOCKET_STATE, state=state, **self.ports)

    def reads(self, cpu, time, size=40, call="recvfrom", **values):
        cpu.call(time, call, first=self.descriptor, **self.process, **values)
        if self.ports:
            self.event(cpu, time, Kind.TCP_READ, **self.ports)
        return self.event(cpu, time, Kind.SOCKET_READ, length=size, flags=values.get("fourth", 0)).returns(time, size)

    def writes(self, cpu, time, size=200, to=None, waking=None, call="sendto"):
        """`to` is the other end, if it is on this machine, and `waking` a thread with its CPU."""
        cpu.call(time, call, first=self.descriptor, **self.process)
        if to and to.protocol:
            to.event(cpu.raises(time, NET_RX).enter(time, SOFTIRQ, NET_RX), time, Kind.SOCKET_READY)
        elif to:
            to.event(cpu, time, Kind.SOCKET_READY)
        if waking:
            cpu.wake(time, *waking)
        if to and to.protocol:
            cpu.leave(time, SOFTIRQ, NET_RX)
        return self.event(cpu, time, Kind.SOCKET_WRITE, length=size).returns(time, size)

    def arrives(self, cpu, time, waking=None):
        """From another machine."""
        cpu.enter(time, HARD, 9).raises(time, NET_RX).leave(time, HARD, 9).enter(time, SOFTIRQ, NET_RX)
        self.event(cpu, time, Kind.SOCKET_READY)
        if waking:
            cpu.wake(time, *waking)
        return cpu.leave(time, SOFTIRQ, NET_RX)


def serves(scene, end, time, length=1, server="api", rest="epoll_wait", cpu=0, size=40):
    """The server, which is at rest, answers one request from another machine."""
    end.arrives(scene.cpus[-1], time, (server, cpu))
    end.reads(scene.cpus[cpu].resumes(time + STEP, server), time + STEP, size)
    return end.writes(scene.cpus[cpu], time + length).sleeps(time + length, rest)


def warm_server(scene, end, server="api", rest="epoll_wait", cpu=0, times=range(10, 110, 10)):
    scene.cpus[cpu].switch(0, server).sleeps(1, rest)
    for time in times:
        serves(scene, end, time, 1, server, rest, cpu)


def listed(scene):
    """Client, server, and the milliseconds queued and in all."""
    trace = scene.build()

    def name(thread):
        return trace.thread_name(thread) if thread else None

    return [
        (name(client), name(server), round((taken - arrived) / MS) if arrived >= 0 else None, round((end - begin) / MS))
        for client, server, arrived, taken, begin, end in requests_of(trace)
        .rows[["client", "server", "arrived", "taken", "begin", "end"]]
        .tolist()
    ]


def gate(scene, limit=150):
    trace = scene.build()
    delay, doubt = check(trace, trace.whole, Criteria(), limit * MS)
    return "fails" if delay else "cannot tell" if doubt else "passes"


def connects(scene, ours, theirs, time, established):
    client = scene.cpus[0].call(time, "connect", first=ours.descriptor)
    ours.becomes(client, time, SYN_SENT).returns(time, -115)
    ours.becomes(scene.cpus[2], established, ESTABLISHED)
    if theirs:
        theirs.becomes(theirs.becomes(scene.cpus[2], established, SYN_RECV), established, ESTABLISHED)
