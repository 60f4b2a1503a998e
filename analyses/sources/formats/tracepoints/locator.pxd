from analyses.model.records cimport Missing
from analyses.sources.formats.stack_interner cimport StackInterner
from analyses.sources.formats.tracepoints.rows cimport Located
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

# Cython lets no final class override a method. So subclasses mark their own methods inline, which makes calls direct.
cdef class Locator:
    cdef readonly Rows events, notices
    cdef readonly object window
    cdef unsigned char* data
    cdef long long size, cpu, used
    cdef bint is_last
    cdef StackInterner stacks
    cdef IntMap stack_forms

    cdef inline long long stack_form(self, long long class_id) noexcept nogil:
        return self.stack_forms.get(class_id) if self.stack_forms.count else 0

    cdef inline Located* add(self, long long time, long long cpu, long long class_id, long long at, long long size) noexcept nogil:
        if self.events.count == self.events.capacity:  # as in `Rows.add`, which is too slow to call for each event
            self.events.grow()
        cdef Located* event = <Located*>self.events.data + self.events.count
        self.events.count += 1
        event.time, event.cpu, event.class_id, event.at, event.size = time, cpu, class_id, at, size
        event.tid = event.process = event.flags = event.stack = event.period = Missing.VALUE
        return event

    cdef long long parse(self) noexcept nogil
    cdef void notice(self, long long notice, long long cpu, long long at, long long size) noexcept nogil
