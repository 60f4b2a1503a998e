"""Where to look next. Each cause brings a template; these are the parts that depend on the case."""

from dataclasses import replace

from analyses.base.times import format_time
from analyses.describe.explanation import Explanation
from analyses.describe.groups import neighbour_advice, quota_advice
from analyses.describe.words import Words
from analyses.model.delays.causes import Activity, Link
from analyses.model.delays.thresholds import FAIR_WAIT_NS, OFTEN, UNCONFIRMED_LEAD
from analyses.model.lists import HARDWARE_NOISE, PER_CPU_IRQS
from analyses.model.recording import Family
from analyses.model.tables import LineKind, Priority, Reclaim, describe_priority, is_real_time
from analyses.model.threads.runtimes import RUNTIMES
from analyses.sources.tracers.known import tracer_of

_FAIR_SERVER_SINCE = (6, 12)
_RECLAIMS = {
    Reclaim.DIRECT: "The machine ran out of free memory. Check /proc/pressure/memory and `vmstat 1`; free some, or "
    "raise vm.watermark_scale_factor so that kswapd starts sooner.",
    Reclaim.GROUP: "Its cgroup is at its limit. Check memory.events there, and raise memory.high or memory.max.",
    Reclaim.COMPACTION: "It needed contiguous memory, likely for a huge page. Set "
    "/sys/kernel/mm/transparent_hugepage/defrag to defer.",
}
# Where the root cause is a thread's own doing, how others came to wait for it matters more than what it did.
_DOINGS = {
    "worked": "does this work",
    "disk": "waits for the disk",
    "network": "waits for the network",
    "sleep": "sleeps",
    "fuse": "waits for a FUSE daemon",
    "nfs": "waits for NFS",
}
_LINKS = {
    Link.LOCK: "{doer} {doing} while it holds a lock, and all that want the lock wait with it. {outside_the_lock}",
    Link.KERNEL_LOCK: "{doer} {doing} while it holds a lock of the kernel's, such as that of an address space or a "
    "file. Make its calls smaller, or move them to another process.",
    Link.FULL_CHANNEL: "{doer} {doing} and does not read, so its pipe or socket fills and blocks the writer. Have it "
    "read on, or give the writer a queue that may drop.",
    Link.OPEN_SESSION: "{doer} uses the same server, and likely holds a lock or a transaction there "
    "while it {doing}. Have it commit or unlock first, and give the server a time limit for idle transactions.",
}
_BESIDE_IDLE = (
    "Other CPUs had room, so affinity or the load balancer kept them on CPU {cpu}. Check `taskset -p {waiters_tid}`, "
    "the cgroup's cpuset.cpus, and isolcpus, whose CPUs are never balanced."
)
_QUEUED = "Requests queued meanwhile. Move such work off the threads that serve them, or add workers."


def advice(told: Explanation) -> str:
    if told.is_inversion:
        return (
            "Use a priority-inheritance mutex (PTHREAD_PRIO_INHERIT), or run the thread that is waited for at the "
            "waiter's priority."
        )
    if told.neighbour and not is_real_time(told.main_prio) and not is_real_time(_waiters_priority(told)):
        return neighbour_advice(told.neighbour, told.main.cpu)
    if told.crowd and _had_room(told):
        return _Advice(told).fill(_BESIDE_IDLE)
    if told.crowd and told.crowd.parts[0].duration_ns < OFTEN * told.crowd.duration_ns:
        return (
            f"CPU {told.main.cpu} had more runnable threads than it could serve, and no one program is to blame. Run "
            "less at once, or give the victim more weight (cpu.weight, nice) or CPUs of its own."
        )
    if told.crowd:
        most = told.crowd.parts[0]
        limit = f"Run fewer threads of {most.comm}, limit them" if most.threads > 1 else f"Limit {most.comm}"
        return (
            f"CPU {told.main.cpu} had more runnable threads than it could serve. {limit} (cpu.weight, cpu.max, nice), "
            "or give the victim CPUs of its own."
        )
    text, recording = _Advice(told).fill(_template(told)), told.recording
    if missing := [family for family in told.main.type.wants if not recording.has(family)]:
        text += f" These events would tell more: {tracer_of(recording).enable_command(recording, missing)}"
    return text


def _had_room(told: Explanation) -> bool:
    return bool(told.other_cpus and told.other_cpus.idle)


def _waiters_priority(told: Explanation) -> int:
    return told.queued.prio if told.queued else told.wait.prio


def _doing(told: Explanation) -> str | None:
    cause = told.main.type
    return None if cause.is_in_transit else _DOINGS.get("worked" if cause.role == "worked" else cause.kind)


def _template(told: Explanation) -> str:
    own = told.main.type.advice
    if not _doing(told):
        return own
    if told.link:
        return _LINKS[told.link] + (" To see the work: {profile}." if told.main.type.role == "worked" else "")
    is_behind = told.asked is not None and told.asked.behind is not None and told.main.type.kind != "disk"
    is_busy = is_behind or told.main.type.role == "worked"
    return f"{_QUEUED} {own}" if told.wait.was_queued and is_busy else own


class _Advice(Words):
    @property
    def doer(self) -> str:
        return self._charge.subject if self._charge.type.role == "worked" else self._told.sufferer.name

    @property
    def doing(self) -> str | None:
        return _doing(self._told)

    @property
    def outside_the_lock(self) -> str:
        if self._charge.type.activity in (Activity.DISK, Activity.FILES):
            return "Stop writing or reading under the lock: copy the data, release the lock, and then do the I/O."
        return "Do that outside the lock."

    @property
    def waiters_tid(self) -> int | None:
        return (self._told.queued.thread if self._told.queued else self._told.victim).tid

    @property
    def work_advice(self) -> str:
        if self._told.slowdown:
            return self.fill(
                "Keep {subject} on the fast CPUs (taskset, cpuset.cpus), or raise its cpu.uclamp.min. If its CPU was "
                "slowed down, check the cpufreq governor and thermal limits."
            )
        return self.fill(
            "The time went into {subject}'s own work: see its syscalls here, or profile it with {profile}."
        )

    @property
    def inner_advice(self) -> str:
        """A thread that sleeps or works is the end of the matter. Anything that held it up has a remedy of its own."""
        within = self._told.within
        is_own_doing = within is None or within.main.type.activity is Activity.ASLEEP
        return f" {advice(within)}" if within and not is_own_doing else ""

    @property
    def heap_advice(self) -> str:
        return RUNTIMES[self._charge.detail].heap_advice

    @property
    def pause_advice(self) -> str:
        within = self._told.within
        if within is None or self._told.is_collectors_work:
            return self.heap_advice
        if quota := within.main.quota:  # a collector cannot be moved out of its group
            within = replace(within, main=replace(within.main, quota=quota._replace(users=[])))
        return self._straggler_advice or f"The collector was held up, so tuning it is no cure. {advice(within)}"

    @property
    def safepoint_advice(self) -> str:
        return self._straggler_advice or (
            "The JVM stopped all its threads, and the time did not go into collecting. -Xlog:safepoint names the "
            f"operation, such as a thread dump or a deoptimization.{self.inner_advice}"
        )

    @property
    def _straggler_advice(self) -> str | None:
        straggler = self._told.straggler
        return straggler and (
            f"All threads wait until the last has stopped. See what {straggler.name} was running: a long counted loop "
            "(-XX:+UseCountedLoopSafepoints), a large array copy or a page fault. -XX:+SafepointTimeout names it too."
        )

    @property
    def profile(self) -> str:
        """The command that shows what the thread ran."""
        if not self._told.has_samples:
            return f"`perf record -g -t {self.tid}`"
        wait = self._told.wait
        begin, end = (format_time(time).replace(" ", "") for time in (wait.begin, wait.end + 1000))
        options = "--on-cpu", "-t", str(self.tid), "--begin", begin, "--end", end
        return f"`{self._told.invocation.command('stacks', *options)}`"

    @property
    def info(self) -> str:
        return f"`{self._told.invocation.command('info')}`"

    @property
    def larger_buffers(self) -> str:
        return f"larger buffers ({tracer_of(self._told.recording).larger_buffers})"

    @property
    def reclaim_advice(self) -> str:
        return _RECLAIMS[Reclaim(self._charge.detail)]

    @property
    def irq_advice(self) -> str:
        if self._charge.subject == HARDWARE_NOISE:
            return "The kernel saw no interrupt. Look for SMIs with hwlatdetect, or in a guest, check the host's load."
        if self._charge.line_kind == LineKind.VECTOR or self._charge.subject in PER_CPU_IRQS:
            return "Each CPU has its own, so it cannot be moved. Look at what ran inside it, or at who sent the IPI."
        return (
            "Find the driver in /proc/interrupts. Move the IRQ to another CPU (smp_affinity_list), "
            "or boot with threadirqs so that it can be preempted."
        )

    @property
    def disk_advice(self) -> str:
        burst = self.burst
        if burst and burst.writeback:
            return (
                f"Have {burst.comm} write back as it goes (O_DIRECT, or fdatasync every few MB), limit its cgroup with "
                "io.max, or move it to another disk. A lower vm.dirty_background_bytes makes such bursts smaller."
            )
        if burst and burst.comm and burst.tid != self._told.sufferer.tid:
            return (
                f"Limit {burst.comm}'s I/O (io.max, ionice), or move it to another disk. `iostat -x 1` shows the load."
            )
        if burst and burst.comm:
            return "Its own earlier requests kept the disk busy. Spread them out, or use a disk that takes more."
        if self.is_mostly_queued:
            return "The request waited in the kernel's queue: check the I/O scheduler, nr_requests and io.max."
        return "Check the device in `iostat -x 1` and the kernel's log; for a cloud volume, check its limits."

    @property
    def fair_server(self) -> str:
        return self.fill(
            "From Linux 6.12 the fair server gives starved ordinary threads 50 ms of each second. Move them off CPU "
            "{cpu}, or lower /sys/kernel/debug/sched/fair_server/cpu{cpu}/runtime."
        )

    @property
    def throttle_advice(self) -> str:
        prio, kernel = self._told.main_prio, self._told.recording.kernel_version
        if prio == Priority.DEADLINE:
            return self.fill("{subject} used up the runtime that it reserved, which `chrt -p {tid}` shows. Raise that.")
        if not is_real_time(prio):
            return self.fill("Check nr_throttled in cpu.stat of {subject}'s cgroup, and raise its cpu.max.")
        if kernel >= _FAIR_SERVER_SINCE:
            return f"{self.fair_server} In a cgroup with a real-time limit, see cpu.rt_runtime_us."
        limit = "Real-time threads used up their share of the CPU: see kernel.sched_rt_runtime_us."
        return limit if kernel else f"{limit} {self.fair_server}"

    @property
    def quota_advice(self) -> str:
        return quota_advice(*self._quota)

    @property
    def priority(self) -> str | None:
        return describe_priority(self._told.main_prio)

    @property
    def holder_advice(self) -> str:
        return self.fill(self._holder_template())

    def _holder_template(self) -> str:
        told, holder, prio = self._told, self._charge.thread, self._told.main_prio
        if holder and holder.is_tracer:
            return "{subject} is the tracer's own thread, so recording caused this. Record fewer events."
        waiter_prio = _waiters_priority(told)
        if is_real_time(waiter_prio) and prio > waiter_prio:
            stuck = "in kernel code that cannot be preempted. See what it ran ({profile})"
            if told.recording.kernel_version >= _FAIR_SERVER_SINCE and not is_real_time(prio):
                return "{subject} is less urgent, so the fair server ran it, or it was " + stuck + ". {fair_server}"
            if not told.recording.has(Family.HARD_IRQS):
                return (
                    "{subject} is less urgent, so the CPU was in interrupts, which were not recorded, or " + stuck + "."
                )
            return "{subject} is less urgent, so it was " + stuck + ", or use a kernel with full preemption."
        if is_real_time(prio):
            return "{subject} runs at {priority}. Lower that with chrt, or put the two on different CPUs (taskset)."
        if holder and holder.is_kernel:
            return "See what {subject} ran ({profile}), or move the victim to another CPU."
        if _had_room(told):
            return _BESIDE_IDLE
        if self._charge.duration_ns > UNCONFIRMED_LEAD * FAIR_WAIT_NS and prio >= waiter_prio:
            return (
                "That is more than {subject}'s fair share of CPU {cpu}. Compare the cgroups' cpu.weight, "
                "and check nr_throttled in cpu.stat of the one that waited."
            )
        return (
            "They share CPU {cpu}. Check their affinity (`taskset -p {tid}`), or give {subject} a higher nice or a "
            "lower cpu.weight."
        )
