"""All that lttui asks of Python's cycle collector."""

import gc

_OBJECTS_PER_COLLECTION = 500_000  # imports and reports make next to no cycles, and most end before the first
_DUE, _OVERDUE = 10, 200  # collections of the young objects since the last full one, which can take 100 ms


def collect_rarely() -> None:
    """At Python's threshold of 700, it goes over the imported modules again and again."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def collect_in_small_steps() -> None:
    """For the app, once its modules are imported: those are never looked at again. Full collections are put off."""
    gc.freeze()
    gc.set_threshold(700, 10, _OVERDUE)


def collect_all(only_if_due: bool = False) -> None:
    if not only_if_due or gc.get_count()[2] >= _DUE:
        gc.collect()


def skip_last_collections() -> None:
    """Python would collect everything, several times, on the way out."""
    gc.freeze()
