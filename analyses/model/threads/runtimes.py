"""The fixed names of managed runtimes: of their threads, as the kernel's 15 bytes keep them, and of their functions."""

from typing import NamedTuple


class Runtime(NamedTuple):
    """All but the texts are patterns."""

    name: str
    heap_advice: str
    collecting: str  # functions that run only in a collection
    threads: str = ""  # that only this runtime has, and that run none of the program's code
    stoppers: str = ""  # those of them that stop the program's threads, and let them go on
    collectors: str = ""  # those that do a pause's work
    stops_by_barrier: bool = False  # any thread may stop the others, and calls membarrier for that


# OpenJDK 8 to 21, src/hotspot/share: runtime/vmThread.cpp, and each collector's folder in gc/. 8 names no threads.
JVM = Runtime(
    name="the JVM",
    heap_advice="Look at the heap: -Xlog:gc* gives each pause's cause and what it freed. Raise -Xmx or keep less "
    "alive, remove calls to System.gc(), or use a concurrent collector (-XX:+UseZGC).",
    collecting=r"(VM_(G1Collect|GenCollect|Parallel(GC|Collect)|SerialCollect|SerialGC)|G1(FullGC|FullCollector|ParScan)"
    r"|PS(Scavenge|ParallelCompact|PromotionManager)|ParCompactionManager|(Gen)?MarkSweep::|SerialFullGC::"
    r"|DefNewGeneration::(collect|copy_to)).*",
    threads=r"VM Thread|VM Periodic Tas|GC Thread#\d+|G1 .+|Z(Worker|Driver|Director|Stat).*|Shenandoah .*",
    stoppers="VM Thread",
    collectors=r"GC Thread#\d+|ZWorker.*|Shenandoah GC T",
)
# .NET 6 to 9, src/coreclr: gc/gc.cpp and vm/threadsuspend.cpp. Workstation GC runs on the thread that allocates.
DOTNET = Runtime(
    name=".NET",
    heap_advice="Look at the heap: `dotnet-counters` gives its size and the rate of allocation. Keep less alive, and "
    "remove calls to GC.Collect.",
    collecting=r"(WKS|SVR)::gc_heap::(garbage_collect|gc1|(mark|plan|relocate|compact)_phase|mark_object_simple).*",
    threads=r"\.NET (Server GC|BGC|Finalizer|SynchManag|EventPipe|DebugPipe|Debugger|Tiered Com|TieredComp).*",
    stoppers=r"\.NET Server GC",
    collectors=r"\.NET Server GC",
    stops_by_barrier=True,
)
# Go 1.18 to 1.24, src/runtime: mgc.go, mgcmark.go and proc.go.
GO = Runtime(
    name="Go",
    heap_advice="Look at the heap: GODEBUG=gctrace=1 gives each cycle. Allocate less, keep fewer pointers alive, or "
    "raise GOGC and GOMEMLIMIT.",
    collecting=r"runtime\.(gcBgMarkWorker|gcAssistAlloc|gcDrain|gcStart|gcMark(Done|Termination)|GC$|scanobject).*",
)
# V8 9 to 12, src/heap: heap.cc, mark-compact.cc, scavenger.cc and concurrent-marking.cc.
V8 = Runtime(
    name="V8",
    heap_advice="Look at the heap: --trace-gc gives each collection. Keep less alive, or raise --max-old-space-size "
    "and --max-semi-space-size.",
    collecting=r"v8::internal::(Heap::(CollectGarbage|PerformGarbageCollection|MarkCompact|Scavenge)"
    r"|MarkCompactCollector|Scavenger|ConcurrentMarking|\w*MarkingVisitor|\w*Evacuat|Sweeper::|PointersUpdating).*",
)
# CPython 3.8 to 3.13: Modules/gcmodule.c, which became Python/gc.c.
CPYTHON = Runtime(
    name="CPython",
    heap_advice="Look at the heap: gc.set_debug(gc.DEBUG_STATS) gives each collection. Keep fewer objects alive, call "
    "gc.freeze() after start-up, or raise gc.set_threshold.",
    collecting=r"gc_collect_(main|with_callback|region)|_PyGC_Collect|deduce_unreachable|visit_(reachable|decref)",
)
RUNTIMES = [JVM, DOTNET, GO, V8, CPYTHON]

# Python/ceval_gil.c. A thread that wants the GIL waits this long at a time, unless sys.setswitchinterval changed it.
GIL_INTERVAL_NS = 5_000_000
PYTHON_FILE = r"(lib)?python[23][\d.]*(\.so[\d.]*)?"

LAUNCHER = r"java|node(js)?|dotnet|python[\d.]*"  # a process's name that tells its runtime, and not its program
