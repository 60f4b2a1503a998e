"""What frames tell: which are only the way into the scheduler, which one says most, and what a thread waits for.

The kernel's names are from Linux 4.4 to 6.12. A name that is not known here is still shown, and proves nothing.
The patterns are compiled at first use, as most traces have no stacks.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import dropwhile

from analyses.symbols.frame import Stack, StackFrame

_TRACER = (
    r"(__traceiter|trace_event_raw_event|perf_trace|__bpf_trace|bpf_trace_run\d*|__event_probe_|lttng)_.*"
    r"|_*(trace|ftrace|perf_tp|perf_swevent)_\w+|event_triggers_\w+|stacktrace_\w*trigger|stack_trace_save\w*"
)
# How a thread goes to sleep, whatever it waits for.
_SLEEPING = (
    r"_*(io_)?schedule\w*|_*preempt_schedule\w*|_*cond_resched\w*|__switch_to|context_switch|finish_task_switch"
    r"|_*(do_)?wait_for_(completion|common)\w*|\w*wait_on_bit\w*|bit_wait\w*|(folio_wait|wait_on_page)_bit\w*"
    r"|_*(rt_)?mutex_\w*lock\w*|_*(rwsem_|call_rwsem_)?down(_\w+)?|_*rwbase_\w+|wait_woken|prepare_to_wait\w*"
    r"|_*(folio_lock|lock_page)\w*|msleep\w*|usleep_range\w*|cpu_switch_to|\w+_(preempt_schedule|cond_resched)\w*"
    r"|dynamic_might_resched|_*rt_mutex_\w+|rtlock_\w+|rt_(read|write)_lock\w*|_*percpu_(down_\w+|rwsem_wait)"
)
# The ways in and out of the kernel, and what runs kernel threads and interrupts.
_ENTRY = (
    r"entry_\w+|_*(do|x64|ia32)_(fast_)?sys_?call\w*|\w*exit_to_user\w*|irqentry_\w+|asm_\w+|_*sysvec_\w+|ret_from_\w+"
    r"|_*el[01]\w*|do_el0_\w+|_*invoke_syscall|kthread|worker_thread|process_(one|scheduled)_works?|smpboot_thread_fn"
    r"|_*irq_exit\w*|_*do_softirq\w*|handle_softirqs|\w+_text_start|run_(ksoftirqd|ktimerd)|bh_worker|fred_\w+"
    r"|workqueue_softirq_action|do_int80_\w+|_*(enter_from|exit_to)_(user|kernel)_mode|ret_to_(user|kernel)"
    r"|do_notify_resume|do_interrupt_handler|call_on_irq_stack|gic_handle_irq|arm64_(enter|exit)_\w+"
)
# Work that any code may do.
_HELPER = (
    r"_raw_\w+|\w*spin_\w*lock\w*|_*(pi_)?mem(cpy|set|move|cmp)\w*|_*copy_\w*user\w*|rep_(movs|stos)\w*|clear_page\w*"
    r"|\w*delay(_tsc|_halt\w*)?|__const_udelay|ktime_get\w*|read_tsc|\w*clock_(read|get_cycles)\w*|_*rcu_\w+"
    r"|__x86_\w+_thunk\w*|srso_\w+|_*k(malloc|free|mem_cache)\w*|\w*alloc_(pages?|folio)\w*|__folio_alloc|rmqueue\w*"
    r"|get_page_from_freelist|(release|free)_(unref_)?pages?\w*|tlb_\w+|_*get_user_pages\w*|_*handle_mm_fault"
    # From Linux 6.10, every allocator ends in _noprof. arm64's routines in assembly begin with __pi_ or __arch_.
    r"|\w+_noprof|_*k?vfree|_*slab_(alloc|free)\w*|(allocate|new)_slab|__memcg_slab_\w+|__rmqueue\w*|free_unref_\w+"
    r"|__free_pages\w*|folios_put\w*|prep_new_page|post_alloc_hook|folio_zero_user|(clear|copy)_(user_)?highpage"
    r"|__pi_\w+|_*(arch_)?(copy|clear)_\w*user\w*|copy_page(_regs)?|_*copy_(page_)?(to|from)_iter\w*|copy(in|out)"
    r"|__(get|put)_user_\w+|memchr|str(n?len|n?cmp|r?chr)|mte_\w+_tags\w*|(caches|[di]cache)_(clean|inval)_\w+"
    r"|arch_counter_(get|read)\w*|__delay_cycles"
)
# The frame after one of these was interrupted where it stood: x86 from Linux 5.8 and before, arm64, ARM, RISC-V, and
# glibc's return from a signal. A C function that matches does no harm, as it returns, and so ends no caller.
_INTERRUPTS = (
    r"(xen_)?asm_\w+|\w+_interrupt|ret_from_(intr|exception)|retint_kernel|(async_)?page_fault|(end_repeat_)?nmi"
    r"|el1\w+|__(irq|dabt)_svc|handle_exception|__restore_rt"
)
# No call leads to these. Their own start is put on the stack, to be returned to.
_TRAMPOLINES = (
    r"ret_from_fork\w*|return_to_handler|\w*(kretprobe|rethook)_trampoline|__restore(_rt)?|__kernel_(rt_)?sigreturn"
    r"|__start_?context"
)
_SYSCALL = (
    r"(?:__(?:x64|ia32|arm64|riscv|s390x|se|do)_(?:compat_)?sys|k?[sS]y[sS]|__sys)"
    r"_(?:arm64_|aarch32_|ia32_)?(\w+?)(?:_pgoff)?"
)
_RUNTIME_FILE = r"(ld|libc|libm|librt|libpthread|libstdc\+\+|libc\+\+|libgcc_s)[-.].*|\[vdso\]"
_RUNTIME = (
    r"<?(std|core|alloc|parking_lot\w*|__gnu_cxx)::.*|(runtime|syscall|internal/\w+|sync)[./].*"
    r"|_*(pthread|futex|lll|libc|gthread|GI)_.*|syscall|_start|.*@plt"
)


class Sign(Enum):
    FROZEN = auto()
    GROUP_RECLAIM = auto()
    COMPACTION = auto()
    DIRECT_RECLAIM = auto()
    DIRTY_LIMIT = auto()
    GRACE_PERIOD = auto()
    KERNEL_LOCK = auto()
    PAGE_FAULT = auto()
    STORAGE = auto()
    SWAP_IN = auto()
    PAGE_CACHE = auto()
    IO_LIMIT = auto()
    FROZEN_FILES = auto()
    FUSE = auto()
    NFS = auto()


_SIGNS = {
    Sign.FROZEN: r"__refrigerator|do_freezer_trap|schedule\nget_signal",  # the trap is mostly inlined there
    Sign.GROUP_RECLAIM: r"try_to_free_mem_cgroup_pages|_*mem_cgroup_handle_over_high",
    Sign.COMPACTION: r"try_to_compact_pages|__alloc_pages_direct_compact",
    Sign.DIRECT_RECLAIM: r"try_to_free_pages|_*node_reclaim",
    Sign.DIRTY_LIMIT: r"balance_dirty_pages\w*",
    Sign.GRACE_PERIOD: r"synchronize_rcu\w*|__wait_rcu_gp",
    Sign.KERNEL_LOCK: r"_*(rt_)?mutex_\w*lock\w*|rwsem_down_\w+|_*down_(read|write)\w*|percpu_rwsem_wait"
    r"|rtlock_slowlock\w*|_*rwbase_(read|write)_lock",
    Sign.STORAGE: r"io_schedule\w*",
    Sign.PAGE_FAULT: r"(asm_)?exc_page_fault|_*do_page_fault|do_user_addr_fault|(async_)?page_fault|do_mem_abort",
    Sign.SWAP_IN: r"do_swap_page|swapin_readahead|swap_read\w*|shmem_swapin\w*",
    Sign.PAGE_CACHE: r"filemap_(fault|read|get_pages|update_page)|generic_file_buffered_read",
    Sign.IO_LIMIT: r"ioc_rqos_throttle|_*blkcg_iolatency_throttle|blkcg_maybe_throttle_\w+",
    # sb_start_write is inlined into these. Other locks of that kind are taken elsewhere, as in fork and writeback.
    Sign.FROZEN_FILES: r"_*percpu_down_read\n(_*sb_start_\w+|vfs_(writev?|fallocate)|mnt_want_write\w*"
    r"|do_(iter_write|writev|splice|sendfile)|\w+_page_mkwrite|do_\w*ftruncate"
    r"|a?io_write|ksys_write|xfs_trans_alloc|\w+_write_fault)",
    Sign.FUSE: r"request_wait_answer|_*fuse_(?!dev_)\w+",
    Sign.NFS: r"nfs[34]?_\w+",
}


def _function(frame: StackFrame) -> str:
    """The compiler names its copies `name.isra.0` and the like."""
    return frame.name.partition(".")[0] if frame.is_kernel else ""


@lru_cache(maxsize=4096)
def signs(stack: Stack) -> frozenset[Sign] | None:
    """What a blocked thread's kernel frames show. None if too few have names for a sign's absence to mean anything."""
    kernel = [frame for frame in without_tracer(stack) if frame.is_kernel]
    if 2 * sum(not frame.lack for frame in kernel) <= len(kernel):
        return None
    names = "\n".join(map(_function, kernel))
    found = frozenset(sign for sign, pattern in _SIGNS.items() if re.search(f"(?m)^({pattern})$", names))
    is_pi_futex = "rt_mutex_wait_proxy_lock" in names  # the program's own lock, for which an rt_mutex stands in
    return found - {Sign.KERNEL_LOCK} if is_pi_futex else found


def is_return_address(frame: StackFrame, inner: StackFrame | None) -> bool:
    """Whether a frame's address follows a call, and so may lie past the end of its function. `inner` comes before it.

    The first frame in the kernel and the first in user code are where the CPU stood.
    """
    if inner is None or inner.is_kernel != frame.is_kernel:
        return False
    return not interrupts(inner) and not re.fullmatch(_TRAMPOLINES, frame.name)


@lru_cache(maxsize=1 << 14)
def interrupts(frame: StackFrame) -> bool:
    return bool(re.fullmatch(_INTERRUPTS, frame.name))


@lru_cache(maxsize=4096)
def syscall_in(stack: Stack) -> str | None:
    """None also where the call's function jumped to another, and so left no frame."""
    return next((found[1] for frame in reversed(stack) if (found := re.fullmatch(_SYSCALL, _function(frame)))), None)


def is_switch(frame: StackFrame) -> bool:
    return _function(frame) == "__schedule"


def is_tracer(frame: StackFrame) -> bool:
    return bool(re.fullmatch(_TRACER, _function(frame)))


def without_tracer(stack: Stack) -> Stack:
    """Without the frames that only recorded it."""
    depth = next((n for n, frame in enumerate(stack) if is_switch(frame)), None)
    return stack[depth:] if depth else tuple(dropwhile(is_tracer, stack)) or stack


def without_scheduler(stack: Stack) -> Stack:
    """For a short list: without the tracer, and without what every sleep and every syscall passes through."""
    kept = tuple(
        frame
        for frame in without_tracer(stack)
        if not re.fullmatch(_ENTRY, _function(frame)) and _function(frame) not in ("__schedule", "schedule")
    )
    return kept or stack


def own_function(stack: Stack) -> str | None:
    """The innermost function of the program itself. A caller would mislead if the program's callee has no name."""
    for frame in stack:
        if (
            not frame.is_kernel
            and not re.fullmatch(_RUNTIME_FILE, frame.file)
            and not re.fullmatch(_RUNTIME, frame.name)
        ):
            return None if frame.lack else frame.name
    return None


def kernel_function(stack: Stack) -> str | None:
    """The innermost one that is particular to what the thread does."""
    for frame in without_tracer(stack):
        name = _function(frame)
        if name and not frame.lack and not any(re.fullmatch(kind, name) for kind in (_SLEEPING, _ENTRY, _HELPER)):
            return None if re.fullmatch(_SYSCALL, name) else frame.name
    return None
