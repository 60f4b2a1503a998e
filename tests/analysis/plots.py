"""Parts of scenes that several tests play. Times are in milliseconds."""

from analyses.model.records import Kind, Power, Record
from tests.analysis.stories import naps
from tests.support.scene import HARD, NET_RX, SLEEPING, SOFTIRQ, TIMER, UNINTERRUPTIBLE

QUOTA = "sched_cfs_period_timer"


def rpc(scene, lengths, pause=10):
    """Over loopback, the client asks, the server works for each length, and the client pauses."""
    client, server = scene.cpus[:2]
    client.switch(0, "client")
    server.switch(0, "server").sleeps(0, "epoll_wait")
    time = 1
    for length in lengths:
        client.sends(time, "server", 1).sleeps(time, "recvfrom")
        server.resumes(time + 0.01, "server").sends(time + length, "client", 0).sleeps(time + length, "epoll_wait")
        client.resumes(time + length + 0.01, "client")
        time += length + 0.02
        if pause:
            naps(client, time, "client", time + pause)
            time += pause
    client.sleeps(time, "pause")


def keep_waiting(cpu, time, victim, length):
    cpu.wake(time, "hog").switch(time, "hog").wake(time, victim).switch(time + length, victim)
    cpu.switch(time + length + 1, None)


def fires(cpu, time, timer=7, callback=QUOTA):
    return cpu.expire(time, timer, callback=callback).expired(time + 0.002, timer)


def loses_to_a_peer(scene, ends):
    cpu = scene.cpus[0].switch(0, "api")
    for end in ends:
        cpu.preempt(end - 80, "hog").switch(end, "api")


def timer_sends(cpu, time, is_resent=False):
    cpu.enter(time, SOFTIRQ, TIMER).raises(time, NET_RX)
    if is_resent:
        cpu.add(Record, Kind.RETRANSMISSION, time)
    cpu.leave(time, SOFTIRQ, TIMER).softirq_wakes(time, "client").resumes(time, "client")


def frames(scene, slow_frame, length=100, before=20):
    """`ui` works for 2 ms in every 10, `before` times. Its next frame is `slow_frame`, from 200 ms on."""
    cpu = scene.cpus[0].switch(200 - 10 * before, "ui")
    for time in range(200 - 10 * before, 200, 10):
        naps(cpu, time + 2, "ui", time + 10)
    slow_frame(cpu)
    naps(cpu, 200 + length, "ui", scene.end)


def preemptions(cpu, begin, end, step=5):
    """The thread that is on the CPU gets it for only a moment in each step."""
    name = cpu.current
    for time in range(begin, end, step):
        cpu.wake(time + 0.1, "hog").preempt(time + 0.1, "hog").switch(time + step, name)


def serves(scene, call="epoll_wait"):
    """`server` rests in the call for 8 ms in every 10. Its last job begins at 200 ms."""
    server, peer = scene.cpus[0].switch(0, "server"), scene.cpus[1].switch(0, "peer").call(0, "write")
    for time in range(10, 201, 10):
        server.sleeps(time - 8, call).resumes(time, "server")
        peer.wake(time - 0.001, "server", 0)
    return server


def passed_over(scene, *stays):
    """From 10 ms on, `api` waits while each of some threads has its stay, and then for 2 ms on the idle CPU."""
    cpu, time = scene.cpus[0].switch(0, "api"), 10
    for name, length in stays:
        cpu.preempt(time, name)
        time += length
    cpu.switch(time, None).switch(time + 2, "api")


def answered_from_afar(scene, time, tries):
    """`client` connects at 10 ms. Before the answer comes, some socket retransmits at each of `tries`."""
    for moment in tries:
        scene.cpus[1].add(Record, Kind.RETRANSMISSION, moment)
    cpu = scene.cpus[0].switch(0, "client").sleeps(10, "connect")
    cpu.enter(time, SOFTIRQ, NET_RX).packet(time, "eth0").wake(time, "client").leave(time, SOFTIRQ, NET_RX)
    cpu.resumes(time, "client")


def behind_a_backup(scene, own=8, ahead=4096, other="backup"):
    """`wal` waits from 10 ms to 183 ms for a request that queues behind one of `backup`. Sizes are in sectors."""
    writer, backup, irqs = scene.cpus[:3]
    backup.switch(0, other).request(5, Kind.DISK_ISSUE, 9000, ahead).switch(6, None)
    writer.switch(0, "wal").call(10, "fdatasync").request(10, Kind.DISK_INSERT, 8, own)
    irqs.request(181, Kind.DISK_DONE, 9000, ahead).request(181, Kind.DISK_ISSUE, 8, own)
    writer.switch(10, None, UNINTERRUPTIBLE).disk_wakes(183, "wal", sectors=own).resumes(183, "wal")


def by_worker(scene, time):
    scene.cpus[1].wake(time, "app", 0)


def by_network(scene, time):
    scene.cpus[2].enter(time, SOFTIRQ, NET_RX).packet(time, "eth0").wake(time, "app", 0).leave(time, SOFTIRQ, NET_RX)


def by_disk(scene, time):
    scene.cpus[2].disk_wakes(time, "app", 0)


def by_device(scene, time):
    scene.cpus[2].enter(time, HARD, 9, "gpu").wake(time, "app", 0).leave(time, HARD, 9)


def waits(scene, call, lengths, waker=by_worker, pause=10, sends=False, state=SLEEPING):
    """`app` sleeps in the call for each length, and pauses after each. `worker` never sleeps."""
    cpu, time = scene.cpus[0].switch(0, "app"), 1
    scene.cpus[1].switch(0, "worker").call(0, "getpid").returns(0)
    scene.cpus[2].switch(0, None)
    for length in lengths:
        if sends:
            cpu.call(time, "sendto").returns(time)
        cpu.sleeps(time, call, state=state).resumes(time + length, "app")
        waker(scene, time + length - 0.01)
        time += length + 0.1
        if pause:
            naps(cpu, time, "app", time + pause)
            time += pause + 0.1
    cpu.sleeps(time, "pause")


def behind_writeback(scene, inode=None, begin=5):
    """`wal` waits for 173 ms behind 2 MiB that a flusher sent at `begin`."""
    writer, flusher, irqs = scene.cpus[:3]
    flusher.switch(0, "kworker/u8:1")
    if inode:
        flusher.writes_back(begin, inode)
    flusher.request(begin, Kind.DISK_ISSUE, 9000, 4096).switch(begin + 1, None)
    writer.switch(0, "wal").call(begin + 5, "fdatasync").request(begin + 5, Kind.DISK_ISSUE)
    irqs.request(begin + 176, Kind.DISK_DONE, 9000, 4096)
    writer.switch(begin + 5, None, UNINTERRUPTIBLE).disk_wakes(begin + 178, "wal").resumes(begin + 178, "wal")


def asks_api(scene, meanwhile):
    """`client` waits from 9 ms until `api` answers at 210 ms. `meanwhile` is given the CPU that `api` is on."""
    scene.cpus[0].switch(0, "client").sleeps(9, "read").resumes(210.1, "client")
    meanwhile(api := scene.cpus[1].switch(0, "api").call(9, "getpid").returns(9))
    api.call(210, "write").wake(210, "client", 0)


def by_flags(cpu, time, thread, flags=0x08):
    """An interrupt wakes it, and leaves only its flag."""
    return cpu.waking(time, thread, context=flags).waking(time, thread, kind=Kind.WAKEUP, context=flags)


def flagged_burst(scene, count=35, gap=0.05, prio=19, flags=0x08):
    """From 10 ms on `stepper` waits, while interrupts land on `backup` and wake their threads."""
    scene.prios["stepper"] = prio
    cpu, end = by_flags(scene.cpus[0].switch(0, "backup"), 10, "stepper", flags), 10 + gap * (count + 1)
    for number in range(count):
        by_flags(cpu, 10 + gap * (number + 1), f"irq/{number}-lan", flags)
    cpu.preempt(end, "stepper")
    for number in range(count):
        cpu.switch(end + 0.01, f"irq/{number}-lan")
    cpu.switch(end + 0.01, "backup")


def journal_waits(scene, length):
    cpu = scene.cpus[0].switch(0, "jbd2/sda3-8").switch(10, None, UNINTERRUPTIBLE)
    cpu.disk_wakes(10 + length, "jbd2/sda3-8").switch(10 + length, "jbd2/sda3-8").switch(11 + length, None)


def frame_on_another_cpu(scene, length, megahertz):
    """`ui` works for 6 ms in every 16 on CPU 0, at 2.4 GHz. One frame runs on CPU 1."""
    for cpu, level in zip(scene.cpus, (2400, megahertz), strict=False):
        cpu.add(Power, Kind.CPU_FREQUENCY, 0, target_cpu=cpu.number, level=level * 1000)
    for time in (*range(16, 321, 16), *range(480, 640, 16)):
        cpu, work = (scene.cpus[1], length) if time == 320 else (scene.cpus[0], 6)
        cpu.enter(time, HARD, 9, "panel").wake(time, "ui").leave(time, HARD, 9).resumes(time, "ui")
        cpu.sleeps(time + work, "poll")
