"""Text from a trace: numbered for the trackers, and made safe to show."""

import threading


def printable(text: str) -> str:
    """Spell out control characters, so that no name can move the cursor or break a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def decode(raw: bytes) -> str:
    """A C string as printable text. The kernel cuts names at 15 bytes, even inside a character."""
    return printable(raw.partition(b"\0")[0].decode(errors="replace"))


class Names:
    """Gives each distinct name a small number. Number 0 is the empty name."""

    def __init__(self) -> None:
        self.texts = [""]
        self._numbers = {"": 0}
        self._lock = threading.Lock()

    def number(self, text: str) -> int:
        if (known := self._numbers.get(text)) is not None:
            return known
        with self._lock:
            if text not in self._numbers:
                self.texts.append(text)
                self._numbers[text] = len(self.texts) - 1
            return self._numbers[text]
