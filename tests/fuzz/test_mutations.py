"""A seeded stand-in for `make fuzz`: whatever the bytes, no crash, hang or traceback."""

import faulthandler
import random
import re

import pytest

from tests.fuzz.targets import TARGETS

EXTREMES = [b"0", b"-1", b"1", b"64", b"65", b"4294967296", b"9" * 30, b"null", b"[]", b"{}", b'""', b"1.5", b"true"]


def mutate(chance, data):
    at, size = chance.randrange(len(data)), chance.choice([1, 1, 2, 4, 8, 64])
    words = list(re.finditer(rb'"[\w-]+"|\w+', data)) if data.isascii() else []
    if words and chance.random() < 0.8:
        word = chance.choice(words)
        return (
            data[: word.start()]
            + chance.choice([chance.choice(EXTREMES), chance.choice(words)[0]])
            + data[word.end() :]
        )
    other = chance.randrange(len(data))
    patch = chance.choice([chance.randbytes(size), bytes(size), b"\xff" * size, data[other : other + size], b""])
    return data[:at] + patch + (data[at + size :] if chance.random() < 0.95 else b"\0")


@pytest.mark.fuzz
@pytest.mark.parametrize("name", TARGETS)
def test_mutated_input_is_read_or_refused(tmp_path, name):
    target, chance = TARGETS[name](tmp_path), random.Random(1)
    faulthandler.dump_traceback_later(600, exit=True)  # compiled code that hangs heeds no signal
    try:
        for _ in range(400):
            data = chance.choice(target.seeds)
            for _ in range(chance.randint(1, 3)):
                data = mutate(chance, data)
            target(data)
    finally:
        faulthandler.cancel_dump_traceback_later()
