cimport cython
from analyses.kernel.machine cimport Machine
from analyses.kernel.pages cimport Pages
from analyses.kernel.state cimport Cpu, OpenEnd, Thread
from analyses.model.records cimport Call, SocketEvent
from analyses.model.io.syscalls cimport Syscall
from analyses.model.tables cimport MessageSpan
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

cdef long long descriptor_key(Thread* thread, long long descriptor) noexcept nogil

@cython.final
cdef class Channels:
    cdef Machine machine
    cdef readonly Pages messages
    cdef readonly Rows ends
    cdef IntMap by_descriptor, by_socket, by_cookie
    cdef bint has_sockets, has_states

    cdef OpenEnd* end(self, long long number) noexcept nogil
    cdef long long create(self) noexcept nogil
    cdef OpenEnd* of_descriptor(self, Thread* thread, long long descriptor) noexcept nogil
    @cython.locals(descriptor=cython.longlong, flags=cython.longlong)
    cdef void enter(self, Thread* thread, Syscall* syscall, Call* record) noexcept nogil
    @cython.locals(has_woken=bint)
    cdef bint is_in_channel(self, Thread* thread) noexcept nogil
    cdef void leave(self, Thread* thread, Syscall* syscall, long long result) noexcept nogil
    @cython.locals(has_slept=bint)
    cdef void transfer(self, OpenEnd* end, Thread* thread, long long direction, long long time, long long size) noexcept nogil
    cdef MessageSpan* output(self, OpenEnd* end) noexcept nogil
    @cython.locals(is_followed=bint)
    cdef void close(self, Thread* thread, long long descriptor) noexcept nogil
    cpdef output_open(self)
    @cython.locals(is_new=bint, is_known=bint, is_ring=bint)
    cdef void update(self, Cpu* cpu, SocketEvent* record) noexcept nogil
    cdef void change_state(self, Cpu* cpu, OpenEnd* end, SocketEvent* record) noexcept nogil
    @cython.locals(number=cython.longlong, known=cython.longlong)
    cdef long long of_socket(self, SocketEvent* record, bint is_new) noexcept nogil
    cdef bint is_callers(self, Cpu* cpu, Thread* thread, SocketEvent* record) noexcept nogil
    @cython.locals(is_in_use=bint)
    cdef long long bind(self, Thread* thread, long long number) noexcept nogil
