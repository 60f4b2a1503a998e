"""What a recording has to do without, to be told as it starts."""

from analyses.base.sizes import format_size
from analyses.record.flight.trigger import Trigger
from analyses.record.perf_events.existing import Inventory
from analyses.record.perf_events.tap import Tap


def lacks(tap: Tap, inventory: Inventory, trigger: Trigger | None) -> list[str]:
    found = [f"this kernel lacks the events for: {', '.join(tap.plan.lacking)}"] * bool(tap.plan.lacking)
    if tap.shortage:
        found.append(f"each CPU's buffer has only {format_size(tap.buffer_bytes)}, as {tap.shortage}")
    if lack := inventory.lack_of_symbols:
        found.append(f"the kernel's code will have no names, as {lack}")
    if trigger:
        absent = [name for name in trigger.processes if not inventory.system.processes_named([name])]
        found += (f"no process has the name or pid {name!r} yet" for name in absent)
        absent = [name for name in trigger.groups if not inventory.groups.called(name.strip())]
        found += (f"no group has the name or path {name!r} yet" for name in absent)
    return found
