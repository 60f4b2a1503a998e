"""The values that the causes' templates are filled with."""

from functools import cached_property

from analyses.base.sizes import format_size, percent
from analyses.base.times import format_length, format_time
from analyses.model.lists import PER_CPU_IRQS
from analyses.model.tables import LineKind, Priority, Reclaim, ThreadId, ThreadSpan
from analyses.queries.disks import SECTOR_BYTES
from analyses.queries.stacks import has_stacks
from analyses.queries.threads import describe_priority
from analyses.triage.background import Background
from analyses.triage.causes.entry import About, Culprit
from analyses.triage.delay import Delay
from analyses.triage.packets import peer_of, resent_to
from analyses.triage.requests import Ahead
from analyses.triage.throttling import FAIR_WAIT_NS, is_real_time

_RECLAIMS = {
    Reclaim.DIRECT: (
        "direct reclaim",
        "The machine ran out of free memory. Check /proc/pressure/memory and `vmstat 1`; free some, or raise "
        "vm.watermark_scale_factor so that kswapd starts sooner.",
    ),
    Reclaim.GROUP: (
        "reclaim for a memory limit",
        "Its cgroup is at its limit. Check memory.events there, and raise memory.high or memory.max.",
    ),
    Reclaim.COMPACTION: (
        "memory compaction",
        "It needed contiguous memory, likely for a huge page. Set /sys/kernel/mm/transparent_hugepage/defrag to defer.",
    ),
}
_DONE_BY = {"read": "read", "write": "written", "discard": "discarded", "other": "asked for"}
_BURST_BYTES = 128 << 10  # a hard disk takes a millisecond for this much
_BURST_FACTOR = 4
_FAIR_SERVER_SINCE = (6, 12)


class Words:
    """For one culprit of one delay. Text from the trace is only ever a value here, and never a template."""

    def __init__(self, delay: Delay, culprit: Culprit, is_of_one_wait: bool = True) -> None:
        """The time of many waits may be any peer's, so then only the network's device is named."""
        self._is_of_one_wait = is_of_one_wait
        self._delay = delay
        self._trace = delay.trace
        self._culprit = culprit

    def fill(self, template: str) -> str:
        return template.format_map(self)

    def __getitem__(self, field: str) -> object:
        return getattr(self, field)

    def seen_from_victim(self, thread: int) -> str:
        """The victim may have the same name."""
        trace, wait = self._trace, self._delay.wait
        if thread == wait.thread:
            return "it"
        if thread == ThreadId.UNKNOWN:
            return "an unknown thread"
        name = trace.thread_name(thread, wait.end)
        is_namesake = name == trace.thread_name(wait.thread, wait.end)
        return f"another {trace.thread_label(thread, wait.end)}" if is_namesake else name

    @property
    def name(self) -> str:
        return self.fill(self._culprit.type.name)

    @property
    def subject(self) -> str:
        trace, subject = self._trace, self._culprit.subject
        match self._culprit.type.about:
            case About.THREAD:
                return trace.thread_name(subject, self._delay.wait.end)
            case About.LINE:
                return trace.line_name(subject)
            case About.CPU:
                return f"CPU {subject}"
            case About.DISK:
                return trace.disk_name(subject)
            case About.DEVICE:
                return trace.facts.names[subject]
        return ""

    @property
    def twin(self) -> str:
        """The thread, with its tid if the root cause is another of the same name."""
        main = self._delay.main
        is_other = self._is_of_one_wait and main.type.about is About.THREAD and main.subject != self._culprit.subject
        is_twin = is_other and Words(self._delay, main).subject == self.subject
        return f"{self.subject} ({self.tid})" if is_twin else self.subject

    @property
    def tid(self) -> int | None:
        return self._trace.tid(self._culprit.subject) if self._culprit.type.about is About.THREAD else None

    @property
    def who(self) -> str:
        return self.seen_from_victim(self._culprit.subject)

    @property
    def sufferer(self) -> str:
        return self.seen_from_victim(self._delay.sufferer_of(self._culprit))

    @property
    def cpu(self) -> int | None:
        return self._delay.cpu_of(self._culprit)

    @property
    def amount(self) -> str:
        length = self._delay.main_ns if self._culprit == self._delay.main else self._delay.totals[self._culprit]
        return f"{format_length(length)} ({percent(length, self._delay.wait.length)})"

    @property
    def line(self) -> str:
        return self._trace.line_label(self._culprit.subject)

    @property
    def call(self) -> str:
        return self._trace.syscall_name(self._culprit.detail) or "the kernel"

    @property
    def in_long_call(self) -> str:
        calls = self._delay.path.long_calls(self._culprit.subject)
        mostly = [call for call, length in calls.items() if 2 * length > self._delay.totals[self._culprit]]
        return f" in {self._trace.syscall_name(mostly[0])}" if mostly else ""

    @property
    def held(self) -> str:
        leg = self._delay.held_up
        return "held" if leg is None or leg.cpu != self.cpu else f"kept {self.seen_from_victim(leg.thread)} off"

    @property
    def profile(self) -> str:
        """The command that shows what the thread ran."""
        if not has_stacks(self._trace, on_cpu=True):
            return f"`perf record -g -t {self.tid}`"
        wait = self._delay.wait
        begin, end = (format_time(time).replace(" ", "") for time in (wait.begin, wait.end + 1000))
        return f"`{self._trace.command('stacks', '--on-cpu', '-t', str(self.tid), '--begin', begin, '--end', end)}`"

    @property
    def info(self) -> str:
        return f"`{self._trace.command('info')}`"

    @property
    def irq_advice(self) -> str:
        if self._trace.lines[self._culprit.subject].kind == LineKind.VECTOR or self.subject in PER_CPU_IRQS:
            return "Each CPU has its own, so it cannot be moved. Look at what ran inside it, or at who sent the IPI."
        return (
            "Find the driver in /proc/interrupts. Move the IRQ to another CPU (smp_affinity_list), "
            "or boot with threadirqs so that it can be preempted."
        )

    @property
    def _fair_server(self) -> str:
        return (
            "From Linux 6.12 the fair server gives starved ordinary threads 50 ms of each second. Move them off CPU "
            f"{self.cpu}, or lower /sys/kernel/debug/sched/fair_server/cpu{self.cpu}/runtime."
        )

    @property
    def throttle_advice(self) -> str:
        prio, kernel = self._delay.priority_of(self._culprit.subject), self._trace.recording.kernel_version
        if prio == Priority.DEADLINE:
            return f"{self.subject} used up the runtime that it reserved, which `chrt -p {self.tid}` shows. Raise that."
        if not is_real_time(prio):
            return f"Check nr_throttled in cpu.stat of {self.subject}'s cgroup, and raise its cpu.max."
        if kernel >= _FAIR_SERVER_SINCE:
            return f"{self._fair_server} In a cgroup with a real-time limit, see cpu.rt_runtime_us."
        limit = "Real-time threads used up their share of the CPU: see kernel.sched_rt_runtime_us."
        return limit if kernel else f"{limit} {self._fair_server}"

    @property
    def holder_advice(self) -> str:
        delay, holder = self._delay, self._culprit.subject
        if Background(self._trace).tracer[holder]:
            return f"{self.subject} is the tracer's own thread, so recording caused this. See the next rows."
        prio = delay.priority_of(holder)
        waiter_prio = delay.priority_of(delay.held_up.thread) if delay.held_up else delay.wait.prio
        if is_real_time(waiter_prio) and prio > waiter_prio:
            stuck = f"in kernel code that cannot be preempted. See what it ran ({self.profile})"
            if self._trace.recording.kernel_version >= _FAIR_SERVER_SINCE and not is_real_time(prio):
                return (
                    f"{self.subject} is less urgent, so the fair server ran it, or it was {stuck}. {self._fair_server}"
                )
            return f"{self.subject} is less urgent, so it was {stuck}, or use a kernel with full preemption."
        if is_real_time(prio):
            return (
                f"{self.subject} runs at {describe_priority(prio)}. Lower that with chrt, or put the two "
                "on different CPUs (taskset)."
            )
        if self._trace.is_kernel_thread[holder]:
            return f"See what {self.subject} ran ({self.profile}), or move the victim to another CPU."
        if delay.totals[self._culprit] > 2 * FAIR_WAIT_NS and prio >= waiter_prio:
            return (
                f"That is more than {self.subject}'s fair share of CPU {self.cpu}. Compare the cgroups' cpu.weight, "
                "and check nr_throttled in cpu.stat of the one that waited."
            )
        return (
            f"They share CPU {self.cpu}. Check their affinity (`taskset -p {self.tid}`), or give {self.subject} a "
            "higher nice or a lower cpu.weight."
        )

    @property
    def reclaim(self) -> str:
        return _RECLAIMS[Reclaim(self._culprit.detail)][0]

    @property
    def reclaim_advice(self) -> str:
        return _RECLAIMS[Reclaim(self._culprit.detail)][1]

    @property
    def disk(self) -> str:
        return f"disk {self.subject}" if self._culprit.subject else self.subject

    @cached_property
    def _burst(self) -> Ahead | None:
        """The requests ahead, if they were enough to matter beside the one that waited."""
        wait = self._delay.disk_wait(self._culprit)
        if not wait.behind or wait.request is None:
            return None
        is_burst = wait.behind[0].bytes >= max(_BURST_BYTES, _BURST_FACTOR * wait.request.sectors * SECTOR_BYTES)
        return wait.behind[0] if is_burst else None

    @property
    def _is_mostly_queued(self) -> bool:
        wait = self._delay.disk_wait(self._culprit)
        return (wait.queued_ns or 0) > (wait.service_ns or 0)

    @property
    def behind(self) -> str:
        wait, text = self._delay.disk_wait(self._culprit), ""
        if self._is_mostly_queued:
            text = (
                f", queued for {format_length(wait.queued_ns or 0)} and served in {format_length(wait.service_ns or 0)}"
            )
        if burst := self._burst:
            is_own = burst.tid == self._trace.tid(self._delay.sufferer_of(self._culprit))
            by = "itself" if is_own else burst.comm or "others"
            text += f", behind {format_size(burst.bytes)} {_DONE_BY[burst.operation]} by {by}"
        return text

    @property
    def disk_advice(self) -> str:
        burst = self._burst
        if burst and burst.comm and burst.tid != self._trace.tid(self._delay.sufferer_of(self._culprit)):
            return (
                f"Limit {burst.comm}'s I/O (io.max, ionice), or move it to another disk. `iostat -x 1` shows the load."
            )
        if self._is_mostly_queued:
            return "The request waited in the kernel's queue: check the I/O scheduler, nr_requests and io.max."
        return "Check the device in `iostat -x 1` and the kernel's log; for a cloud volume, check its limits."

    @property
    def _longest_sleep(self) -> ThreadSpan:
        return max(self._delay.path.sleeps[self._culprit], key=lambda sleep: sleep[2] - sleep[1])[0]

    @cached_property
    def _peer(self) -> str | None:
        return peer_of(self._trace, self._longest_sleep) if self._is_of_one_wait else None

    @property
    def resent_to(self) -> str:
        peer = resent_to(self._trace, self._longest_sleep)
        return f" to {peer}" if peer else ""

    @property
    def _device(self) -> str:
        is_named = (
            self._culprit.type.about is About.DEVICE or self._trace.lines[self._culprit.subject].kind == LineKind.HARD
        )
        return self.subject if is_named and self._culprit.subject else "an unknown device"

    @property
    def peer_or_device(self) -> str:
        return self._peer or self._device

    @property
    def route(self) -> str:
        return f"a packet from {self._peer} on {self._device}" if self._peer else f"a packet on {self._device}"

    @property
    def larger_buffers(self) -> str:
        return f"larger buffers ({self._trace.tracer.larger_buffers})"
