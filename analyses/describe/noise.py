"""The setting that takes each source of noise off a CPU.

Sources, in Linux's Documentation/: admin-guide/kernel-per-CPU-kthreads.rst, admin-guide/cpu-isolation.rst and
admin-guide/kernel-parameters.txt.
"""

import re
from typing import NamedTuple


class Source(NamedTuple):
    cpu: int
    kind: str
    number: int | None
    name: str
    worker: str = ""  # the name of the thread that ran a work item
    is_tick: bool = False
    wakes_threads: bool = False
    is_kernel: bool = False
    is_tracer: bool = False


class Remedy(NamedTuple):
    setting: str | None  # None where no setting removes it
    advice: str


_TICK = Remedy(
    "nohz_full={cpu}",
    "The tick. Boot with nohz_full={cpu}, which needs CONFIG_NO_HZ_FULL. It then stops while at most one thread is "
    "runnable there.",
)
_RCU = Remedy(
    "rcu_nocbs={cpu}",
    "RCU's callbacks. Boot with rcu_nocbs={cpu}, which nohz_full implies, and keep the rcuo threads on other CPUs.",
)
_IRQ = Remedy(
    "/proc/irq/{irq}/smp_affinity_list",
    "Write other CPUs to /proc/irq/{irq}/smp_affinity_list, and keep irqbalance from moving it back. If the write is "
    "refused, the kernel manages this IRQ: boot with isolcpus=managed_irq,{cpu}.",
)
_MANAGED_IRQ = Remedy(
    "isolcpus=managed_irq,{cpu}",
    "Likely a queue whose affinity the kernel manages. Start no I/O from this CPU, and boot with "
    "isolcpus=managed_irq,{cpu}, which helps if the queue serves other CPUs too.",
)
_CARRIER = Remedy(None, "The timer interrupt. It goes with the tick and the hrtimers that run inside it.")
_BALANCING = Remedy(
    "isolcpus={cpu}",
    "Load balancing. Take the CPU out of it with isolcpus={cpu}, or an isolated cpuset partition.",
)
_UNBOUND = Remedy(
    "workqueue/cpumask",
    "Unbound work. Write a mask without this CPU to /sys/devices/virtual/workqueue/cpumask.",
)
_BOUND = Remedy(
    None,
    "Work that is bound to this CPU, so the workqueue mask does not move it. Move the interrupt, timer or thread that "
    "queues it; the event workqueue_queue_work shows which.",
)
_WATCHDOG = Remedy(
    "kernel.watchdog_cpumask", "The lockup detector. Leave this CPU out of the sysctl kernel.watchdog_cpumask."
)
_PROFILER = Remedy(None, "A profiler's samples. Sample only other CPUs, as with `perf record -C`.")
_THREADS_TIMER = Remedy(None, "A thread's own timer, which mostly fires where it was set. Move that thread.")
_NAMELESS = "The traced boot's /proc/kallsyms, given with --kallsyms, would name it."
_TLB = (
    "TLB flushes come from a process that has a thread here: have it stop unmapping and protecting memory, or move its "
    "other work to a process of its own."
)
_PIN = "with taskset or a cpuset"

# By kind, the first pattern that matches the whole name.
_REMEDIES: dict[str, dict[str, Remedy]] = {
    "hard": {
        "IPI": Remedy(None, f"Other CPUs send these, to wake a thread here or to run a function. {_TLB}"),
        "arch_timer|riscv-timer|twd": _CARRIER,
        "arm-pmu": _PROFILER,
        r"nvme\d+q[1-9]\d*|virtio\d+-req(uest|\.\d+)|mpt3sas\d+-msix\d+|megasas\d+-msix\d+": _MANAGED_IRQ,
        ".*": _IRQ,
    },
    "vector": {
        "local_timer": _CARRIER,
        "reschedule": Remedy(
            None, "Another CPU has a thread to run here. Move that thread, or have it poll and not sleep."
        ),
        "call_function(_single)?|ipi|IPI": Remedy(
            None, f"Other CPUs send these, to wake a thread here or to run a function. {_TLB}"
        ),
        "irq_work": Remedy(
            None, "Work that the kernel put off: often for perf, printk, cpufreq or restarting the tick."
        ),
        "thermal_apic": Remedy(None, "The CPU has passed a thermal or power limit. Check its cooling."),
        "(threshold|deferred_error)_apic": Remedy("mce=ignore_ce", "Hardware errors. See the kernel's log first."),
        ".*": Remedy(None, "Each CPU has its own, so it cannot be moved."),
    },
    "softirq": {
        "TIMER": Remedy(
            "nohz_full={cpu}",
            "Timers that were set on this CPU. With nohz_full={cpu}, those that are not pinned go to other CPUs.",
        ),
        "HRTIMER": Remedy(None, "It runs hrtimers, and goes with them."),
        "SCHED": _BALANCING,
        "RCU": _RCU,
        "NET_[RT]X": Remedy(
            "the network's IRQs",
            "Move the network's IRQs to other CPUs, leave this one out of each queue's rps_cpus, and send from others.",
        ),
        "BLOCK|IRQ_POLL": Remedy("the disks' IRQs", "Move the disks' IRQs to other CPUs, and start I/O from others."),
        ".*": Remedy("the driver's IRQ", "A driver's tasklets run where they were scheduled. Move that driver's IRQ."),
    },
    "hrtimer": {
        "tick_sched_timer|tick_nohz_(highres_)?handler": _TICK,
        "watchdog_timer_fn": _WATCHDOG,
        "perf_swevent_hrtimer|perf_mux_hrtimer_handler": _PROFILER,
        "sched_rt_period_timer": Remedy(
            "kernel.sched_rt_runtime_us=-1",
            "It refills the real-time threads' share. The sysctl kernel.sched_rt_runtime_us=-1 stops it, and lets them "
            "starve all others.",
        ),
        "sched_cfs_(period|slack)_timer": Remedy(
            "cpu.max", "It refills a cgroup's quota. Move that group to other CPUs, or lift its cpu.max."
        ),
        "dl_task_timer|inactive_task_timer": Remedy(
            None, "For a deadline thread or, from Linux 6.12, the fair server: see /sys/kernel/debug/sched/fair_server."
        ),
        "hrtimer_wakeup|posix_timer_fn|it_real_fn|timerfd_tmrproc": _THREADS_TIMER,
        "0x.*": Remedy(None, _NAMELESS),
        ".*": Remedy(None, "An hrtimer mostly fires where it was set. The event hrtimer_start shows who sets it."),
    },
    "timer": {
        "clocksource_watchdog": Remedy("tsc=nowatchdog", "It checks the clock. Boot with tsc=nowatchdog."),
        "tsc_sync_check_timer_fn": Remedy(
            "tsc=reliable", "It checks the TSC. If that is sound, boot with tsc=reliable."
        ),
        "mce_timer_fn": Remedy(
            "machinecheck/check_interval",
            "It polls for hardware errors. Raise /sys/devices/system/machinecheck/machinecheck{cpu}/check_interval.",
        ),
        "delayed_work_timer_fn": Remedy(None, "It queues a work item, and goes with that."),
        "process_timeout": _THREADS_TIMER,
        ".*": Remedy(
            "nohz_full={cpu}",
            "A timer that was set on this CPU. With nohz_full={cpu} it goes to another, unless it is pinned. Taking "
            "the CPU offline and online again moves those that are set already.",
        ),
    },
    "call": {
        "flush_tlb_func.*": Remedy(None, _TLB),
        "do_flush_tlb_all|do_kernel_range_flush": Remedy(
            None, "The kernel has unmapped memory of its own, as after vmalloc, a module or a BPF program."
        ),
        "sched_ttwu_pending": Remedy(None, "Another CPU woke a thread here. Move that thread, or have it poll."),
        "nohz_csd_func": _BALANCING,
        "do_sync_core": Remedy(None, "The kernel is patching its code, as when tracing or a static key is switched."),
        "ipi_(mb|sync_core|rseq|sync_rq_state)": Remedy(
            None, "A program called membarrier, as runtimes do to collect."
        ),
        "remote_function|__perf_event_read": Remedy(
            None, "perf is setting or reading events here. Keep it off with -C."
        ),
        ".*": Remedy(None, "Another CPU asked for it. See who sent this CPU's IPIs."),
    },
    "nmi": {
        "perf_event_nmi_handler": Remedy(
            "kernel.nmi_watchdog=0", "A profiler's samples, or the lockup detector: see the sysctl kernel.nmi_watchdog."
        ),
        ".*": Remedy(None, "An NMI cannot be masked or moved. Each handler is asked in turn whether it was its own."),
    },
    "work": {
        "vmstat_(update|shepherd)": Remedy(
            "vm.stat_interval", "It folds the counters of memory. Raise the sysctl vm.stat_interval to make it rarer."
        ),
        "dbs_work_handler|(od|cs)_dbs_timer": Remedy(
            "scaling_governor", "The frequency governor. Write `performance` to the CPU's cpufreq/scaling_governor."
        ),
        "cache_reap": Remedy("CONFIG_SLUB", "SLAB's housekeeping. A kernel built with CONFIG_SLUB has none."),
        "lru_add_drain_per_cpu": Remedy(
            None, "It follows the CPU's own page faults. Have the workload touch and lock its memory before it starts."
        ),
    },
    "thread": {  # the kernel's own
        r"irq/\d+-(s-)?nvme\d+q.*": _MANAGED_IRQ,
        r"irq/\d+-.*": _IRQ,
        r"kworker/(u.*|R-.*)": _UNBOUND,
        r"kworker/.*": _BOUND,
        r"(ksoftirqd|ktimers|ktimersoftd)/\d+|sirq-.*": Remedy(
            None, "It runs this CPU's softirqs, and goes with them."
        ),
        r"rcuc/\d+": _RCU,
        r"rcuo[a-z]*/\d+|rcub/\d+|rcu_.*": Remedy("taskset", f"One of RCU's threads. Move it to other CPUs {_PIN}."),
        r"migration/\d+": Remedy(
            "isolcpus={cpu}",
            "It moves running threads, and runs the lockup detector. Boot with isolcpus={cpu}, change no affinity "
            "meanwhile, and leave this CPU out of the sysctl kernel.watchdog_cpumask.",
        ),
        r"watchdog/\d+": _WATCHDOG,
        r"idle_inject/\d+": Remedy(None, "The CPU is being idled to cool it, or to keep a power limit."),
        r"(cpuhp|irq_work|posixcputmr)/\d+": Remedy(None, "Each CPU has its own, so it cannot be moved."),
        ".*": Remedy("taskset", f"A kernel thread. Unless it is bound to this CPU, move it to others {_PIN}."),
    },
}
_TRACER = Remedy("taskset", "The tracer's own thread. Start the tracer on other CPUs, with taskset.")
_PROGRAM = Remedy(
    "taskset",
    f"Move it to other CPUs {_PIN}. To keep all such threads away, boot with isolcpus={{cpu}}, or make the CPU an "
    "isolated cpuset partition.",
)
_BOOT_CPU = " The boot CPU, usually CPU 0, keeps the time and cannot be isolated so: choose another for the workload."


def remedy(source: Source) -> Remedy:
    setting, advice = _choose(source)
    in_name = re.match(r"irq/(\d+)-", source.name) if source.kind == "thread" else None
    values = {"cpu": source.cpu, "irq": in_name[1] if in_name else source.number}
    if source.cpu == 0 and "nohz_full={cpu}" in advice:
        setting, advice = None, advice.partition(". ")[0] + "." + _BOOT_CPU
    return Remedy(setting and setting.format(**values), advice.format(**values))


def _choose(source: Source) -> Remedy:
    if source.is_tick:
        return _TICK
    if source.kind == "thread" and not source.is_kernel:
        return _TRACER if source.is_tracer else _PROGRAM
    if source.kind == "hrtimer" and source.name.startswith("0x") and source.wakes_threads:
        return Remedy(None, f"It wakes threads, so it is likely their own timer: move them. {_NAMELESS}")
    found = (one for names, one in _REMEDIES[source.kind].items() if re.fullmatch(names, source.name))
    return next(found, _UNBOUND if source.worker.startswith("kworker/u") else _BOUND)
