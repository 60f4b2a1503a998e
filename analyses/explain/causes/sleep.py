"""One sleep on the critical path, with the evidence that several causes weigh."""

from functools import cached_property

from analyses.base.frozen import frozen
from analyses.explain.clues.disks import last_done
from analyses.model.delays.causes import Link
from analyses.model.delays.thresholds import WORTH_A_STACK_NS
from analyses.model.io.syscalls import Syscall, Use, meaning
from analyses.model.tables import BlockSpan, CpuState, Flag, Mode, Reason, Status, ThreadSpan
from analyses.queries.io.disks import loop_devices
from analyses.symbols.meaning import Sign, signs
from analyses.trace import Trace


@frozen
class Sleep:
    trace: Trace
    span: ThreadSpan
    ending: ThreadSpan  # whose wake-up explains it: its own, or that of a later wait for the same thing

    @property
    def is_uninterruptible(self) -> bool:
        return self.span.state == Status.UNINTERRUPTIBLE

    @property
    def is_on_kernel_lock(self) -> bool:
        return bool(self.span.flags & Flag.KERNEL_LOCK) or self.shows(Sign.KERNEL_LOCK)

    @cached_property
    def signs(self) -> frozenset[Sign] | None:
        """What its kernel stack shows, if that is known. Plain waits in a call are passed over."""
        is_plain = self.span.state == Status.SLEEPING and self.span.syscall >= Mode.FIRST_SYSCALL
        return None if is_plain else self.signs_even_if_plain

    @property
    def signs_even_if_plain(self) -> frozenset[Sign] | None:
        if self.trace.off_cpu.is_empty or self.is_brief:
            return None
        absence = self.trace.off_cpu.at(self.span.thread, self.span.begin)
        return signs(self.trace.symbols.kernel_part(absence.stack)) if absence else None

    def shows(self, sign: Sign) -> bool:
        return sign in (self.signs or ())

    @property
    def is_brief(self) -> bool:
        return self.span.end - self.span.begin < WORTH_A_STACK_NS

    @cached_property
    def request(self) -> BlockSpan | None:
        """The block request whose completion ended it."""
        return last_done(self.trace, self.ending) if self.disk else None

    @property
    def disk(self) -> int:
        """Whose completion ended it, or 0."""
        return self.ending.subject if self.ending.reason == Reason.DISK else 0

    @property
    def waker(self) -> int:
        """The thread that woke it: itself, with a packet, or by doing the work of a loop device."""
        if self.disk and loop_devices(self.trace)[self.disk]:
            return self.request.completer if self.request else 0
        return self.ending.subject if self.ending.reason in (Reason.THREAD, Reason.RELAYED) else 0

    @cached_property
    def wakers_call(self) -> Syscall:
        """That its waker was in."""
        call = self.trace.cpu_spans.at(self.ending.waker_cpu, self.ending.end - 1) if self.ending.waker else None
        is_its = call is not None and call.thread == self.ending.waker and call.state == CpuState.SYSCALL
        return meaning(self.trace.syscall_name(call.detail) if call and is_its else None)

    @property
    def link(self) -> Link | None:
        """To its waker."""
        call = meaning(self.trace.syscall_name(self.span.syscall))
        if self.span.flags & Flag.LOCK or call.use in (Use.LOCKS_FILE, Use.CONTROLS):
            return Link.LOCK
        is_fault = self.is_uninterruptible and self.span.syscall == Mode.USER  # behind a page's or a mapping's lock
        if self.is_on_kernel_lock or (is_fault and not self.trace.owners.is_kernel[self.waker]):
            return Link.KERNEL_LOCK
        return Link.FULL_CHANNEL if call.use == Use.WRITES and not self.is_uninterruptible else None

    @property
    def is_nap(self) -> bool:
        """The kernel put it to sleep for a set time."""
        return self.is_uninterruptible and self.ending.reason == Reason.TIMER
