"""Where the kernel does I/O for a thread, or holds it back. Times are in milliseconds."""

import pytest

from analyses.model.cgroups.readings import MACHINE, SWAPPED_IN
from analyses.model.recording import Family
from analyses.model.records import Kind
from analyses.model.tables import Reclaim
from analyses.sources.tracers.layout import Layout
from tests.analysis import plots
from tests.analysis.stories import diagnosis_at, naps, row_at, stalls
from tests.support.scene import DISK, MS, READ, SLEEPING, SOFTIRQ, UNINTERRUPTIBLE, WRITE, Scene

MIB = 1 << 20
LOOP, MAPPER = 7 << 20, 253 << 20
BLOCK = 4  # a softirq
FITHAW = 0xC0045878


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=4, unit=MS)


def ahead(scene):
    first = row_at(scene, "wal", 100).causes[0].behind[0]
    return first.comm, first.writeback, first.likely


def writes(scene, time, name, size, call="write"):
    return scene.cpus[3].switch(time, name).call(time, call, first=3).returns(time + 0.1, size)


def test_writeback_is_charged_to_who_dirtied_the_file_and_wrote_to_it(scene):
    writes(scene, 1, "archiver", 2 * MIB).dirties(1.1, 12)
    writes(scene, 2, "to-tmpfs", 9 * MIB)
    plots.behind_writeback(scene, inode=12)
    assert ahead(scene) == ("archiver", True, False)
    assert "archiver" in (advice := row_at(scene, "wal", 100).advice) and "ionice" not in advice


def test_who_wrote_enough_is_likelier_than_who_first_touched_the_file(scene):
    scene.cpus[3].switch(0, "shell").dirties(0.5, 12)
    writes(scene, 1, "archiver", 2 * MIB)
    plots.behind_writeback(scene, inode=12)
    assert ahead(scene) == ("archiver", True, True)


@pytest.mark.parametrize(("other_device", "asker"), [(DISK, "mapper"), (LOOP, "kworker/u8:1")])
def test_a_file_that_no_syscall_wrote_is_its_dirtier_s_unless_two_have_that_inode(scene, other_device, asker):
    scene.cpus[3].switch(0, "mapper").dirties(1, 12).switch(2, "other").dirties(3, 12, other_device)
    plots.behind_writeback(scene, inode=12)
    assert ahead(scene)[0] == asker


@pytest.mark.parametrize(
    ("play", "asker"),
    [
        (lambda scene: writes(scene, 1, "archiver", 2 * MIB), "archiver"),
        (lambda scene: writes(scene, 1, "archiver", MIB // 2), "kworker/u8:1"),
        (lambda scene: writes(scene, 1, "archiver", 2 * MIB, "sendto"), "kworker/u8:1"),
        (lambda scene: writes(scene, 1, "lttng-consumerd", 2 * MIB), "lttng-consumerd"),
        (
            lambda scene: (
                writes(scene, 1, "direct", 2 * MIB)
                .request(2, Kind.DISK_ISSUE, 500, 4096, MAPPER)
                .request(3, Kind.DISK_DONE, 500, 4096, MAPPER)
            ),
            "kworker/u8:1",
        ),
        (
            lambda scene: (
                (scene.cpus[3].switch(0, "gzip").sleeps(0.5, "read", "tar").call(1, "write", first=1))
                .wake(1, "gzip")
                .returns(1.1, 2 * MIB)
            ),
            "kworker/u8:1",
        ),
    ],
    ids=["enough", "too little", "a socket", "the tracer", "direct I/O", "a pipe"],
)
def test_with_no_writeback_events_the_writer_is_who_left_enough_in_the_cache(scene, play, asker):
    play(scene)
    plots.behind_writeback(scene)
    assert ahead(scene)[0] == asker


def test_a_request_that_a_kernel_thread_passes_down_is_still_its_asker_s(scene):
    wal, backup, raid, irqs = scene.cpus
    backup.switch(0, "backup").bio(4, MAPPER, 1000).remaps(4, 1000, 9000).switch(6, None)
    raid.switch(0, "md0_raid1").bio(5, DISK, 9000).request(5, Kind.DISK_ISSUE, 9000, 4096)
    wal.switch(0, "wal").call(10, "fdatasync").bio(10, MAPPER, 64).remaps(10, 64, 8).bio(10, DISK, 8)
    wal.request(10, Kind.DISK_ISSUE).switch(10, None, UNINTERRUPTIBLE).disk_wakes(183, "wal").resumes(183, "wal")
    irqs.request(181, Kind.DISK_DONE, 9000, 4096)
    assert ahead(scene)[0] == "backup" and "disk 8:0 below 253:0" in row_at(scene, "wal", 100).summary


def test_a_later_bio_for_the_same_sector_has_an_asker_of_its_own(scene):
    scene.cpus[3].switch(0, "earlier").bio(1, MAPPER, 1000).remaps(1, 1000, 9000).bio(1, DISK, 9000)
    scene.cpus[3].switch(2, "backup#2").bio(3, DISK, 9000)
    plots.behind_a_backup(scene)
    assert row_at(scene, "wal", 100).causes[0].behind[0].tid == scene.tids["backup#2"]


def through_a_loop(worker, time, end, **request):
    """The worker finishes a request to the loop device, by way of the BLOCK softirq."""
    worker.raises(time, BLOCK).enter(time, SOFTIRQ, BLOCK).request(time, Kind.DISK_DONE, device=LOOP, **request)
    return (worker.wake(time, end, 0) if end else worker).leave(time, SOFTIRQ, BLOCK)


def test_a_request_to_a_loop_device_goes_on_to_the_disk_below_and_to_who_was_ahead(scene):
    wal, worker, backup, irqs = scene.cpus
    backup.switch(0, "backup").request(4, Kind.DISK_ISSUE, 700, 4096, LOOP).switch(6, None)
    wal.switch(0, "wal").call(10, "fdatasync").request(10, Kind.DISK_ISSUE, device=LOOP)
    wal.switch(10, None, UNINTERRUPTIBLE).resumes(184.01, "wal")
    through_a_loop(
        worker.switch(0, "kworker/u8:2").request(5, Kind.DISK_ISSUE, 9000, 4096), 6, None, sector=700, sectors=4096
    )
    worker.request(11, Kind.DISK_ISSUE).switch(11, None, UNINTERRUPTIBLE).disk_wakes(183, "kworker/u8:2")
    through_a_loop(worker.switch(183, "kworker/u8:2"), 184, "wal")
    irqs.request(181, Kind.DISK_DONE, 9000, 4096)
    assert diagnosis_at(scene, "wal", 100) == ("wal", "disk", "8:0", 174) and ahead(scene)[0] == "backup"
    assert "below 7:0" in row_at(scene, "wal", 100).summary


@pytest.mark.parametrize(
    ("work", "released", "kind"),
    [
        ("blk_throtl_dispatch_work_fn", 200, "io-limit"),
        ("blk_throtl_dispatch_work_fn", 20, "disk"),
        ("kcryptd_io_read_work", 200, "disk"),
    ],
)
def test_a_read_that_kthrotld_submits_late_was_held_by_its_group_s_limit(scene, work, released, kind):
    scene.group("/system.slice/db.service", "db").limits("/system.slice", {"io.max": "8:0 rbps=1000"})
    scene.cpus[0].switch(0, "db").sleeps(10, "pread64", state=UNINTERRUPTIBLE).disk_wakes(210, "db").resumes(210, "db")
    scene.cpus[1].switch(0, "kworker/1:1").work(released, work).request(released, Kind.DISK_ISSUE)
    row = row_at(scene, "db", 100)
    assert row.cause_kind == kind and ("system.slice's I/O limit" in row.summary) == (kind == "io-limit")


def reads(scene, begin, end, stack=None, call=None, sector=8):
    """In a page fault, unless a call is given."""
    cpu = scene.cpus[0].call(begin, call) if call else scene.cpus[0].call(begin, "getpid").returns(begin)
    cpu.request(begin, Kind.DISK_ISSUE, sector, rwbs=READ).switch(begin, None, UNINTERRUPTIBLE)
    if stack:
        cpu.under(f"schedule io_schedule {stack}")
    return cpu.disk_wakes(end, "db", sector=sector, rwbs=READ).switch(end, "db")


@pytest.mark.parametrize(
    ("stack", "kind"),
    [
        ("do_swap_page handle_mm_fault", "swap"),
        ("filemap_fault handle_mm_fault", "disk"),
        ("ioc_rqos_throttle", "io-limit"),
    ],
)
def test_a_stack_tells_swap_and_a_limit_from_a_slow_disk(scene, stack, kind):
    scene.cpus[0].switch(0, "db")
    reads(scene, 10, 210, stack)
    assert diagnosis_at(scene, "db", 100) == ("db", kind, "swap-in" if kind == "swap" else "8:0", 200)


def test_so_do_samples_as_swap_to_compressed_memory_never_sleeps(scene):
    plots.asks_api(scene, lambda cpu: cpu.samples(10, 210, "lzo1x_decompress_safe do_swap_page | handle"))
    assert row_at(scene, "client", 100).cause_kind == "swap"


@pytest.mark.parametrize(("pages", "call", "kind"), [(1, None, "swap"), (0, None, "disk"), (1, "read", "disk")])
def test_with_no_stack_a_fault_is_likely_from_swap_if_the_machine_counted_one(scene, pages, call, kind):
    scene.readings(MACHINE, SWAPPED_IN, {0: 5, 300: 5 + pages}).cpus[0].switch(0, "db")
    reads(scene, 10, 210, call=call)
    row = row_at(scene, "db", 100)
    assert row.cause_kind == kind and ("likely" in row.summary) == (kind == "swap")


@pytest.mark.parametrize(
    ("again", "reclaim", "stack", "kind"),
    [
        (8, Reclaim.GROUP, "filemap_read", "thrashing"),
        (8, Reclaim.GROUP, None, "thrashing"),
        (8, Reclaim.GROUP, "__iomap_dio_rw", "disk"),
        (16, Reclaim.GROUP, "filemap_read", "disk"),
        (8, Reclaim.DIRECT, "filemap_read", "disk"),
    ],
)
def test_a_page_that_is_read_again_after_reclaim_for_a_limit_is_thrashing(scene, again, reclaim, stack, kind):
    scene.cpus[0].switch(0, "db")
    reads(scene, 2, 4, stack, "read").reclaims(5, 6, reclaim)
    reads(scene, 10, 210, stack, "read", again)
    row = row_at(scene, "db", 100)
    assert row.cause_kind == kind and ("likely" in row.summary) == (stack is None)


@pytest.mark.parametrize(("hits", "refaults", "kind"), [(3, 1, "thrashing"), (0, 1, "disk"), (3, 0, "disk")])
@pytest.mark.parametrize("hit_by", [300, 5], ids=["meanwhile", "earlier"])
def test_so_is_one_that_its_group_counts_as_a_refault_at_its_limit(scene, hits, refaults, kind, hit_by):
    scene.group("/db", "db").limits("/db", {"memory.max": "1000000"}).cpus[0].switch(0, "db")
    scene.readings("/db", "memory.events max", {0: 0, hit_by: hits, 400: hits})
    scene.readings("/db", "memory.stat workingset_refault_file", {0: 0, 300: refaults})
    reads(scene, 10, 210, "filemap_read", "read")
    assert row_at(scene, "db", 100).cause_kind == kind


@pytest.mark.parametrize(
    ("command", "stack", "kind"),
    [
        (FITHAW, None, "frozen"),
        (0x5401, None, "sleep"),
        (0x5401, "percpu_rwsem_wait __percpu_down_read vfs_write", "frozen"),
        (0x5401, "percpu_rwsem_wait __percpu_down_read cgroup_can_fork", "sleep"),
    ],
)
def test_a_writer_that_a_thaw_wakes_waited_for_a_frozen_filesystem(scene, command, stack, kind):
    writer = scene.cpus[0].switch(0, "nginx").sleeps(10, "write", state=UNINTERRUPTIBLE)
    (writer.under(stack) if stack else writer).resumes(400.01, "nginx")
    naps(scene.cpus[1].switch(0, "agent"), 5, "agent", 399).call(399, "ioctl", second=command).wake(400, "nginx", 0)
    assert diagnosis_at(scene, "nginx", 100) == ("nginx", kind, "agent", 390)


@pytest.mark.parametrize(
    ("call", "stack", "answer", "kind"),
    [
        ("read", "request_wait_answer fuse_simple_request", "writev", "fuse"),
        ("read", "pipe_read", "writev", "sleep"),
        ("read", None, "writev", "sleep"),
        ("openat", None, "writev", "fuse"),
        ("openat", None, "openat", "sleep"),  # the other end of a FIFO
    ],
)
def test_a_fuse_daemon_is_named_with_what_it_did(scene, call, stack, answer, kind):
    asker = scene.cpus[0].switch(0, "app").sleeps(10, call)
    (asker.under(stack) if stack else asker).resumes(400.01, "app")
    naps(scene.cpus[1].switch(0, "s3fs"), 11, "s3fs", 399).call(399, answer).wake(400, "app", 0)
    row = row_at(scene, "app", 100)
    assert (row.cause_kind, row.cause_name) == (kind, "s3fs")
    assert [cause.kind for cause in row.causes[0].causes or ()][:1] == (["sleep"] if kind == "fuse" else [])


@pytest.mark.parametrize(
    ("stack", "work", "kind"),
    [
        ("rpc_wait_bit_killable nfs4_proc_getattr", "other", "nfs"),
        (None, "rpc_async_release", "nfs"),
        (None, "other", "network"),
    ],
)
def test_a_wait_that_the_kernel_s_rpc_client_ends_is_for_an_nfs_server(scene, stack, work, kind):
    asker = scene.cpus[0].switch(0, "app").sleeps(10, "statx", state=UNINTERRUPTIBLE)
    (asker.under(stack) if stack else asker).resumes(400.01, "app")
    worker = (
        scene.cpus[1].switch(0, "kworker/u8:3").switch(1, None, SLEEPING).enter(399, SOFTIRQ, 3).packet(399, "eth0")
    )
    worker.wake(399, "kworker/u8:3").leave(399, SOFTIRQ, 3).switch(399, "kworker/u8:3").work(399, work).wake(
        400, "app", 0
    )
    row = row_at(scene, "app", 100)
    assert row.cause_kind == kind and "meanwhile" not in row.summary


def test_bios_are_not_followed_where_only_remaps_were_recorded():
    layout = Layout({}, "", ["sched:sched_switch", "block:block_bio_remap"])
    assert not layout.recording.has(Family.BIOS)
    assert layout.filling("block:block_bio_remap", ["sector", "old_sector"], [], Scene().names) is None


def test_what_holds_a_fuse_daemon_up_is_one_incident_with_its_callers(scene):
    scene.cpus[0].switch(0, "app").sleeps(10, "statx").under("request_wait_answer fuse_simple_request").resumes(
        401.01, "app"
    )
    scene.cpus[1].switch(0, "sshfs").preempt(10, "gzip").switch(400, "sshfs").call(400, "writev").wake(401, "app", 0)
    assert [(row.comm, row.cause_kind, row.incident) for row in stalls(scene)] == [
        ("app", "fuse", 1),
        ("sshfs", "thread", 1),
    ]


@pytest.mark.parametrize(
    ("sender", "operation", "is_writeback"),
    [("kworker/u8:1", WRITE, True), ("kworker/u8:1", READ, False), ("kswapd0", WRITE, False)],
)
def test_only_a_flusher_s_writes_are_writeback(scene, sender, operation, is_writeback):
    writes(scene, 1, "archiver", 2 * MIB)
    wal, other, irqs, _ = scene.cpus
    other.switch(0, sender).request(5, Kind.DISK_ISSUE, 9000, 4096, rwbs=operation).switch(6, None)
    irqs.request(181, Kind.DISK_DONE, 9000, 4096, rwbs=operation)
    wal.switch(0, "wal").call(10, "fdatasync").request(10, Kind.DISK_ISSUE).switch(10, None, UNINTERRUPTIBLE)
    wal.disk_wakes(183, "wal").resumes(183, "wal")
    assert ahead(scene)[:2] == (("archiver", True) if is_writeback else (sender, False))


def test_who_dirtied_another_file_is_not_charged(scene):
    scene.cpus[3].switch(0, "other").dirties(1, 13).switch(2, "mapper").dirties(3, 12)
    plots.behind_writeback(scene, inode=12)
    assert ahead(scene)[0] == "mapper"


@pytest.mark.parametrize(("completer", "asker"), [("kworker/u8:2", "backup"), ("kworker/u8:3", "kworker/u8:1")])
def test_pages_that_a_loop_device_s_worker_dirtied_are_its_asker_s(scene, completer, asker):
    writes(scene, 0.2, "bystander", 9 * MIB)
    cpu = scene.cpus[3].switch(1, "backup").request(1, Kind.DISK_ISSUE, 700, 4096, LOOP)
    cpu.switch(2, "kworker/u8:2").dirties(2, 12).switch(2.5, "kworker/u8:4").switch(2.6, completer)
    through_a_loop(cpu, 3, None, sector=700, sectors=4096)
    plots.behind_writeback(scene, inode=12)
    assert ahead(scene)[0] == asker


@pytest.mark.parametrize(
    ("first", "operation", "kind"),
    [(4, READ, "thrashing"), (12, READ, "thrashing"), (16, READ, "disk"), (8, WRITE, "disk")],
    ids=["from before it", "from inside it", "after it", "a write"],
)
def test_an_earlier_read_need_only_overlap(scene, first, operation, kind):
    cpu = scene.cpus[0].switch(0, "db").request(2, Kind.DISK_ISSUE, first, rwbs=operation)
    cpu.request(4, Kind.DISK_DONE, first, rwbs=operation).reclaims(5, 6, Reclaim.GROUP)
    reads(scene, 10, 210, "filemap_read", "read")
    assert row_at(scene, "db", 100).cause_kind == kind


@pytest.mark.parametrize("later", [4, 12])
def test_a_later_read_makes_no_refault_of_the_first(scene, later):
    scene.cpus[0].switch(0, "db").reclaims(5, 6, Reclaim.GROUP)
    reads(scene, 10, 210, "filemap_read", "read").reclaims(211, 212, Reclaim.GROUP)
    reads(scene, 220, 230, "filemap_read", "read", later)
    assert (row_at(scene, "db", 100).cause_kind, row_at(scene, "db", 225).cause_kind) == ("disk", "thrashing")


@pytest.mark.parametrize(
    ("name", "operation", "kind"), [("db", READ, "disk"), ("db", WRITE, "thrashing"), ("tar", READ, "thrashing")]
)
def test_refaults_are_held_against_the_program_s_own_reads(scene, name, operation, kind):
    scene.group("/db", "db").limits("/db", {"memory.max": "1000000"})
    scene.readings("/db", "memory.events max", {0: 0, 300: 3})
    scene.readings("/db", "memory.stat workingset_refault_file", {0: 0, 300: 1})
    cpu = scene.cpus[0].switch(0, name).request(2, Kind.DISK_ISSUE, 9000, 800, rwbs=operation)
    cpu.request(4, Kind.DISK_DONE, 9000, 800, rwbs=operation).switch(5, None).switch(6, "db")
    reads(scene, 10, 210, "filemap_read", "read")
    assert row_at(scene, "db", 100).cause_kind == kind


def test_a_thread_that_merely_hears_of_a_thaw_was_not_frozen(scene):
    scene.cpus[0].switch(0, "watcher").sleeps(10, "poll").resumes(400.01, "watcher")
    naps(scene.cpus[1].switch(0, "agent"), 5, "agent", 399).call(399, "ioctl", second=FITHAW).wake(400, "watcher", 0)
    assert row_at(scene, "watcher", 100).cause_kind == "sleep"


@pytest.mark.parametrize(
    ("call", "stack", "waker"),
    [
        ("read", "request_wait_answer fuse_simple_request", "kworker/0:1"),
        ("read", "request_wait_answer fuse_simple_request", "helper"),
        ("write", "rwsem_down_write_slowpath down_write fuse_file_write_iter", "other"),
        ("poll", "request_wait_answer fuse_simple_request", "other"),
    ],
    ids=["the kernel", "its own process", "the holder of the file's lock", "whoever ends a poll"],
)
def test_these_wakers_are_no_fuse_daemon(scene, call, stack, waker):
    scene.process("app", "helper").cpus[0].switch(0, "app").sleeps(10, call, state=UNINTERRUPTIBLE).under(stack)
    scene.cpus[0].resumes(400.01, "app")
    scene.cpus[1].switch(0, waker).wake(400, "app", 0)
    assert row_at(scene, "app", 100).cause_kind == "thread"


@pytest.mark.parametrize(
    ("call", "state", "answer"),
    [("openat", UNINTERRUPTIBLE, "writev"), ("openat", SLEEPING, "sendmsg"), ("flock", SLEEPING, "writev")],
    ids=["it may be on a lock", "a packet is no answer", "any filesystem sleeps for a file lock"],
)
def test_with_no_stack_nothing_less_makes_a_fuse_daemon_likely(scene, call, state, answer):
    scene.cpus[0].switch(0, "app").sleeps(10, call, state=state).resumes(400.01, "app")
    scene.cpus[1].switch(0, "other").call(399, answer).wake(400, "app", 0)
    assert row_at(scene, "app", 100).cause_kind == "thread"


@pytest.mark.parametrize(
    ("state", "stack"),
    [
        (UNINTERRUPTIBLE, "rwsem_down_write_slowpath down_write nfs_start_io_write"),
        (UNINTERRUPTIBLE, "balance_dirty_pages nfs_file_write"),
        (SLEEPING, "pipe_read"),
    ],
)
def test_a_lock_or_a_limit_on_the_way_to_nfs_is_not_its_server(scene, state, stack):
    scene.cpus[0].switch(0, "app").sleeps(10, "write", state=state).under(stack).resumes(400.01, "app")
    scene.cpus[1].switch(0, "kworker/u8:3").work(399, "rpc_async_release").wake(400, "app", 0)
    assert row_at(scene, "app", 100).cause_kind != "nfs"


def test_whom_a_thread_wakes_after_its_thaw_was_not_frozen(scene):
    scene.cpus[0].switch(0, "app").sleeps(10, "mmap", state=UNINTERRUPTIBLE).resumes(400.01, "app")
    agent = scene.cpus[1].switch(0, "agent").call(20, "ioctl", second=FITHAW).returns(21)
    agent.call(399, "munmap").wake(400, "app", 0)
    assert row_at(scene, "app", 100).cause_kind == "thread"
