"""What a frame stands for: its call or its own place, and work of its own or a helper's."""

import pytest

from analyses.symbols.frame import StackFrame
from analyses.symbols.meaning import Sign, kernel_function, signs, syscall_in
from tests.reading.common import opened
from tests.stacks.common import KERNEL, SIZE, TEXT, only_stack, perf_data, sleeps
from tests.stacks.test_reading import as_text
from tests.support.tracedat_writer import DatShape, write_dat

FUNCTIONS = ["_text", "__schedule", "do_exit", "next_one", "asm_common_interrupt", "el1h_64_irq", "ret_from_fork"]
START = {name: TEXT + 0x100 * place for place, name in enumerate(FUNCTIONS)}
SYMBOLS = "".join(f"{at:016x} T {name}\n" for name, at in (START | {"_etext": TEXT + SIZE}).items())


def in_kernel(names):
    return tuple(StackFrame(name, True) for name in names.split())


@pytest.mark.parametrize(
    ("callers", "wanted"),
    [
        ([START["next_one"]], ["do_exit"]),
        ([START["next_one"] + 1], ["next_one"]),
        ([START["asm_common_interrupt"] + 9, START["next_one"]], ["asm_common_interrupt", "next_one"]),
        ([START["el1h_64_irq"] + 9, START["next_one"], START["next_one"]], ["el1h_64_irq", "next_one", "do_exit"]),
        ([START["ret_from_fork"]], ["ret_from_fork"]),
    ],
)
def test_a_return_address_is_named_for_its_call_and_any_other_for_itself(tmp_path, callers, wanted):
    story = sleeps(([START["__schedule"] + 9, *callers], []))
    (tmp_path / "kallsyms").write_text(SYMBOLS)
    paths = (
        perf_data(tmp_path, story, KERNEL),
        write_dat(tmp_path / "a.dat", story, DatShape(kallsyms=SYMBOLS.encode())),
    )
    assert [only_stack(opened(path)) for path in paths] == [["__schedule", *wanted]] * 2


def test_the_first_address_is_where_the_cpu_stood(tmp_path):
    (tmp_path / "kallsyms").write_text(SYMBOLS)
    story = sleeps(([START["next_one"], START["__schedule"] + 9], []))
    assert only_stack(opened(perf_data(tmp_path, story, KERNEL))) == ["next_one", "__schedule"]


def test_in_text_a_caller_at_the_start_of_a_function_is_unknown_unless_a_list_names_it(tmp_path):
    lines = [
        "ffffffff81000109 __schedule+0x9 ([kernel.kallsyms])",
        "ffffffff81000300 next_one+0x0 ([kernel.kallsyms])",
        "1200 inner+0x0 (inlined)",
        "1200 sampled+0x0 (/bin/app)",
        "1300 innocent+0x0 (/bin/app)",
    ]
    (path := tmp_path / "trace.txt").write_text(as_text("".join(f"\t{line}\n" for line in lines) + "\n"))
    assert only_stack(opened(path)) == ["__schedule", "[unknown]", "inner", "sampled", "[unknown]"]
    (tmp_path / "kallsyms").write_text(SYMBOLS)
    assert only_stack(opened(path))[1] == "do_exit"
    path.write_text(as_text(" => __schedule+0x9/0x100\n => next_one+0x0/0x100\n", "<stack trace>"))
    assert only_stack(opened(path)) == ["__schedule", "[unknown]"]


@pytest.mark.parametrize(
    "inner",
    [
        "clear_page_erms prep_new_page get_page_from_freelist __alloc_pages_noprof vma_alloc_folio_noprof",
        "__rmqueue_pcplist alloc_pages_mpol_noprof folio_alloc_noprof",
        "allocate_slab ___slab_alloc __kmalloc_node_noprof __kvmalloc_node_noprof",
        "__vmalloc_node_range_noprof vzalloc_noprof",
        "free_unref_folios folios_put_refs",
        "__arch_copy_to_user _copy_to_iter copy_page_to_iter",
        "__arch_copy_from_user",
        "__arch_clear_user",
        "__pi_copy_page copy_highpage copy_user_highpage",
        "__pi_clear_page folio_zero_user",
        "arch_counter_get_cntvct __delay",
        "__switch_to __schedule preempt_schedule_irq arm64_preempt_schedule_irq el1_interrupt el1h_64_irq",
        "__schedule schedule_rtlock rtlock_slowlock_locked rt_spin_lock",
        "__schedule rt_mutex_schedule __rwbase_read_lock down_read",
        "____do_softirq call_on_irq_stack do_softirq_own_stack",
    ],
)
def test_linux_6_12s_and_arm64s_helpers_are_passed_over(inner):
    assert kernel_function(in_kernel(f"{inner} pipe_write")) == "pipe_write"


def test_copying_a_processs_pages_is_no_helper():
    assert kernel_function(in_kernel("copy_page_range dup_mmap")) == "copy_page_range"


@pytest.mark.parametrize(
    ("stack", "is_kernels"),
    [
        ("schedule_rtlock rtlock_slowlock_locked rt_spin_lock", True),
        ("rt_mutex_schedule rt_mutex_slowlock_block rt_mutex_wait_proxy_lock futex_lock_pi", False),
    ],
)
def test_a_sleeping_spinlock_is_the_kernels_and_a_pi_futex_is_the_programs(stack, is_kernels):
    assert (Sign.KERNEL_LOCK in signs(in_kernel(stack))) == is_kernels


@pytest.mark.parametrize("function", ["__arm64_compat_sys_aarch32_pread64", "__ia32_sys_ia32_pread64"])
def test_a_machines_own_wrapper_has_the_calls_name(function):
    assert syscall_in(in_kernel(function)) == "pread64"
