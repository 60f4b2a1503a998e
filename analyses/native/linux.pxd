cdef extern from "<linux/perf_event.h>":
    const unsigned long PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE, PERF_EVENT_IOC_SET_OUTPUT
    const unsigned long PERF_EVENT_IOC_SET_FILTER, PERF_EVENT_IOC_ID

cdef extern from *:
    """
    #include <errno.h>
    #include <signal.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static inline long open_on_cpu(const void *attribute, int cpu, int group) {
        unsigned long flags = PERF_FLAG_FD_CLOEXEC | (group < 0 ? 0 : PERF_FLAG_PID_CGROUP);
        long descriptor = syscall(SYS_perf_event_open, attribute, group, cpu, -1, flags);
        return descriptor < 0 ? -errno : descriptor;
    }
    #define end_with_parent() prctl(PR_SET_PDEATHSIG, SIGKILL)
    #define load_acquire(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
    #define store_release(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
    """
    long open_on_cpu(const char* attribute, int cpu, int group) noexcept
    int end_with_parent() noexcept
    long long load_acquire(long long* at) noexcept nogil
    void store_release(long long* at, long long value) noexcept nogil
