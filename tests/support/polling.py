"""`select.select` refuses a descriptor from 1,024 up, and the traces that a worker keeps open take that many."""

import select


def is_ready(descriptor, seconds=0, event=select.POLLIN):
    polling = select.poll()
    polling.register(descriptor, event)
    return bool(polling.poll(1000 * seconds))
