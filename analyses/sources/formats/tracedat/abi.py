"""The numbers of ftrace's ring buffer. Sources: include/linux/ring_buffer.h and kernel/trace/ring_buffer.c."""

from enum import IntEnum

from analyses.native.struct import Struct


class RingBuffer(IntEnum):
    # A page's `commit` word.
    LENGTH_MASK = (1 << 27) - 1
    MISSED_STORED = 1 << 30  # the number of lost events follows the data
    MISSED_EVENTS = 1 << 31
    # An event's header.
    DELTA_BITS = 27
    TYPE_MASK = 31
    PADDING = 29
    TIME_EXTEND = 30  # and 31 is an absolute time stamp
    STAMP_BITS = 59


class StackLayout(Struct):
    """Where the events `kernel_stack` and `user_stack` have their fields."""

    depth_at: int  # only the kernel's has one
    kernel_at: int
    user_at: int
