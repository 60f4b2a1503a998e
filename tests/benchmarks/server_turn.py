"""What two of the server's CPUs do for two requests: `web` runs on the front one, and asks `cache` on the back one.

Each request has a thread of each program, and a connection between them. A field's value is a constant, or a `Varying`.
"""

from typing import NamedTuple

from tests.support.tracepoints import EPOLL_WAIT, HARD_IRQ, US

FRONT, BACK = 0, 1
WEB_PROCESS, CACHE_PROCESS = 10_000, 20_000  # their threads count up from here
WEB_PORT, CACHE_PORT = 443, 6379
FIRST_CLIENT_PORT, FIRST_LOCAL_PORT = 33_000, 45_000
EPOLL, LISTENER, LOG, FIRST_SOCKET = 3, 4, 5, 10  # descriptors
_WRITE, _SENDTO, _RECVFROM, _SETSOCKOPT, _EPOLL_CTL = 1, 44, 45, 54, 233
_EAGAIN = -11
_NET_RX, _SOFT_IRQ = 3, 0x10
_TCP = {"family": 2, "protocol": 6}
_SOCKET_BYTES = 0x1000


class Varying(NamedTuple):
    """`base + step * number`. The number is that of a request's threads and connections, or of the pair of CPUs."""

    of: str  # "first", "second" or "pair"
    base: int
    step: int = 1


class Thread(NamedTuple):
    name: str
    side: int
    process: int
    tid: Varying | int


class Socket(NamedTuple):
    address: Varying
    descriptor: Varying
    port: Varying | int
    peer_port: Varying | int


class Step(NamedTuple):
    after_ns: int  # usually, since the step before it on either CPU
    thread: Thread
    event: str
    flags: int
    fields: dict


class Request:
    """Its threads, and the sockets: web's to the client and to cache, and cache's to web."""

    def __init__(self, of):
        self.web = Thread("web", FRONT, WEB_PROCESS, Varying(of, WEB_PROCESS))
        self.cache = Thread("cache", BACK, CACHE_PROCESS, Varying(of, CACHE_PROCESS))
        addresses = [Varying(of, 0xFFFF_8880_0000_0000 + (kind << 32), _SOCKET_BYTES) for kind in range(3)]
        client, local = Varying(of, FIRST_CLIENT_PORT), Varying(of, FIRST_LOCAL_PORT)
        self.outer = Socket(addresses[0], Varying(of, FIRST_SOCKET, 2), WEB_PORT, client)
        self.asking = Socket(addresses[1], Varying(of, FIRST_SOCKET + 1, 2), local, CACHE_PORT)
        self.asked = Socket(addresses[2], Varying(of, FIRST_SOCKET), CACHE_PORT, local)


def cpu_of(side):
    return Varying("pair", side, 2)


class Turn:
    def __init__(self):
        self.steps = []
        self.idle = [Thread("swapper", side, 0, 0) for side in (FRONT, BACK)]
        self.running = list(self.idle)
        first, second = Request("first"), Request("second")
        self.arrive(first, second)
        self.switch(first.web)
        self.ask_cache(first)
        self.switch(second.web)
        self.receive(first.cache, first.asked, 60)
        self.ask_cache(second)
        self.switch(self.idle[FRONT])
        self.interrupt(BACK, "local_timer", 236)
        self.answer_web(first)
        self.switch(second.cache)
        self.receive(second.cache, second.asked, 60)
        self.answer_client(first)
        self.switch(self.idle[FRONT])
        self.stalls_at = len(self.steps)  # here cache works on the second request, and nothing else is under way
        self.answer_web(second)
        self.switch(self.idle[BACK])
        self.interrupt(FRONT, "local_timer", 236)
        self.answer_client(second)
        self.switch(self.idle[FRONT])

    def add(self, side, event, after_us=1, context=0, **fields):
        self.steps.append(Step(after_us * US, self.running[side], event, context, fields))

    def switch(self, to):
        """All of the server's threads sleep in epoll_wait."""
        side, leaving = to.side, self.running[to.side]
        if leaving.process:
            self.add(side, "sys_enter", 2, id=EPOLL_WAIT, args=EPOLL)
        before = {"prev_comm": leaving.name, "prev_pid": leaving.tid, "prev_state": int(leaving.process > 0)}
        self.add(side, "sched_switch", 3, **before, prev_prio=120, next_comm=to.name, next_pid=to.tid, next_prio=120)
        self.running[side] = to
        if to.process:
            self.add(side, "sys_exit", 2, id=EPOLL_WAIT, ret=1)

    def wake(self, side, event, context, thread):
        self.add(side, event, 1, context, comm=thread.name, pid=thread.tid, prio=120, target_cpu=cpu_of(thread.side))

    def interrupt(self, side, name, vector, waking=None):
        self.add(side, f"{name}_entry", 2, HARD_IRQ, vector=vector)
        if waking:
            self.wake(side, "sched_wakeup", HARD_IRQ, waking)
        self.add(side, f"{name}_exit", 2, HARD_IRQ, vector=vector)

    def call(self, side, number, descriptor, result=0, after_us=2):
        self.add(side, "sys_enter", after_us, id=number, args=descriptor)
        self.add(side, "sys_exit", id=number, ret=result)

    def deliver(self, side, device, socket, size, reader):
        ports = {"sport": socket.port, "dport": socket.peer_port, "family": 2}
        self.add(side, "netif_receive_skb", 1, _SOFT_IRQ, skbaddr=0xFFFF_8890_0000_0000, len=size + 52, name=device)
        self.add(side, "tcp_probe", 2, _SOFT_IRQ, **ports, data_len=size, skaddr=socket.address)
        self.add(side, "sk_data_ready", 1, _SOFT_IRQ, **_TCP, skaddr=socket.address)
        self.wake(side, "sched_waking", _SOFT_IRQ, reader)

    def arrive(self, *requests):
        line = Varying("pair", 100)
        self.add(FRONT, "irq_handler_entry", 100, HARD_IRQ, irq=line, name="eth0-rx")
        self.add(FRONT, "softirq_raise", 1, HARD_IRQ, vec=_NET_RX)
        self.add(FRONT, "irq_handler_exit", 1, HARD_IRQ, irq=line, ret=1)
        self.add(FRONT, "softirq_entry", 1, _SOFT_IRQ, vec=_NET_RX)
        for request in requests:
            self.deliver(FRONT, "eth0", request.outer, 400, request.web)
            self.wake(FRONT, "sched_wakeup", _SOFT_IRQ, request.web)
        self.add(FRONT, "softirq_exit", 1, _SOFT_IRQ, vec=_NET_RX)

    def receive(self, thread, socket, size):
        """A header, the rest, and then until there is no more."""
        for result in (5, size - 5, _EAGAIN):
            self.add(thread.side, "sys_enter", 2, id=_RECVFROM, args=socket.descriptor)
            if result > 0:
                ports = {"sport": socket.port, "dport": socket.peer_port, "family": 2}
                self.add(thread.side, "tcp_rcv_space_adjust", skaddr=socket.address, **ports)
            self.add(thread.side, "sock_recv_length", sk=socket.address, **_TCP, ret=result, flags=0)
            self.add(thread.side, "sys_exit", id=_RECVFROM, ret=result)
        self.call(thread.side, _EPOLL_CTL, EPOLL)

    def send(self, thread, socket, size, work_us, peer=None, reader=None):
        side = thread.side
        self.add(side, "sys_enter", work_us, id=_SENDTO, args=socket.descriptor)
        if peer:
            self.add(side, "softirq_raise", 3, vec=_NET_RX)
            self.add(side, "softirq_entry", 1, _SOFT_IRQ, vec=_NET_RX)
            self.deliver(side, "lo", peer, size, reader)
            self.add(side, "softirq_exit", 1, _SOFT_IRQ, vec=_NET_RX)
        self.add(side, "sock_send_length", 3, sk=socket.address, **_TCP, ret=size, flags=0)
        self.add(side, "sys_exit", id=_SENDTO, ret=size)
        if peer:
            self.interrupt(reader.side, "call_function_single", 251, reader)
            if not self.running[reader.side].process:
                self.switch(reader)

    def ask_cache(self, request):
        self.receive(request.web, request.outer, 400)
        self.send(request.web, request.asking, 60, 80, request.asked, request.cache)

    def answer_web(self, request):
        self.send(request.cache, request.asked, 3000, 60, request.asking, request.web)

    def answer_client(self, request):
        """The socket is corked while the answer's parts are written."""
        self.receive(request.web, request.asking, 3000)
        self.call(FRONT, _SETSOCKOPT, request.outer.descriptor, after_us=120)
        for size in (300, 4096, 4096, 4096, 900):
            self.send(request.web, request.outer, size, 5)
        self.call(FRONT, _SETSOCKOPT, request.outer.descriptor)
        self.call(FRONT, _WRITE, LOG, 130)
