"""Splits TSDL, the metadata language of CTF 1.8, into tokens on demand."""

import codecs
import re

from analyses.base.errors import MetadataError

_COMMENT = r"/\*.*?\*/|//[^\n]*+"
_STRING = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf"(?:\s++|{_COMMENT})*+(\w+|{_STRING}|:=|\.\.\.|/\*|.|\Z)", re.DOTALL | re.ASCII)
# Innermost blocks are passed over whole: they are nearly all of the text.
_NEXT_BRACE = re.compile(rf'(?:[^{{}}"/]++|\{{[^{{}}"/]*+\}}|{_STRING}|{_COMMENT}|/(?!\*))*+([{{}}])', re.DOTALL)
_PLAIN_VALUE = re.compile(r'= (?:(0|[1-9][0-9]{0,18})|"(\w*)");', re.ASCII)
_INTEGER = re.compile(r"(?:0x([0-9a-f]{1,32})|(0[0-7]{0,32})|([1-9][0-9]{0,32}))[ul]*", re.IGNORECASE)


class Tokens:
    def __init__(self, text: str, position: int = 0) -> None:
        self.text = text
        self.current = ""  # empty at the end of the text
        self.start = self._end = position
        self.take()

    def take(self) -> str:
        token = self.current
        match = _TOKEN.match(self.text, self._end)
        assert match is not None
        self.current = match[1]
        self.start, self._end = match.span(1)
        return token

    def accept(self, token: str) -> bool:
        found = self.current == token
        if found:
            self.take()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def at_word(self) -> bool:
        return self.current.isidentifier()

    def word(self) -> str:
        if not self.at_word():
            raise self.unexpected("a name")
        return self.take()

    def path(self) -> str:
        words = [self.word()]
        while self.accept("."):
            words.append(self.word())
        return ".".join(words)

    def integer(self) -> int:
        sign = -1 if self.accept("-") else 1
        self.accept("+")
        match = _INTEGER.fullmatch(self.current)
        if match is None:
            raise self.unexpected("a number")
        self.take()
        return sign * (int(match[1], 16) if match[1] else int(match[2], 8) if match[2] else int(match[3]))

    def assigned(self) -> str | int:
        """The value in `= VALUE;`. Its usual forms, thousands of them in a trace, take one step."""
        if plain := _PLAIN_VALUE.match(self.text, self.start):
            self._end = plain.end()
            self.take()
            return int(plain[1]) if plain[1] else plain[2]
        self.expect("=")
        value = self.value()
        self.expect(";")
        return value

    def value(self) -> str | int:
        """A string, a number or a dotted name."""
        if len(self.current) > 1 and self.current[0] == '"':
            try:
                return codecs.escape_decode(self.take()[1:-1].encode())[0].decode(errors="replace")
            except ValueError:
                raise self.error("a string has a broken escape sequence") from None
        return self.path() if self.at_word() else self.integer()

    def skip_statement(self) -> None:
        """Pass everything up to and with the next semicolon outside braces."""
        while not self.accept(";"):
            if not self.current or self.current == "/*":
                raise self.unexpected("';'")
            depth = int(self.current == "{")
            while depth:
                match = _NEXT_BRACE.match(self.text, self._end)
                if match is None:
                    raise self.error("this '{' is never closed")
                depth += 1 if match[1] == "{" else -1
                self._end = match.end()
            self.take()

    def unexpected(self, wanted: str) -> MetadataError:
        found = repr(self.current[:40]) if self.current else "the end of the file"
        return self.error(f"expected {wanted}, found {found}")

    def error(self, problem: str) -> MetadataError:
        return MetadataError(f"{self.place()}: {problem}")

    def place(self) -> str:
        line = self.text.count("\n", 0, self.start) + 1
        return f"line {line}"
