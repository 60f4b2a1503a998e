"""Numbers the names that compiled readers meet."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.loads import little_endian

from analyses.base.names import Names, decode


class Interner:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.numbers = IntMap()

    def number(self, text: cython.p_uchar, length: int) -> int:
        """The number of a name. A hash of its bytes finds it again without the GIL."""
        length = min(length, Limit.NAME_BYTES)
        digest = cython.cast(cython.ulonglong, 0)
        ones = ~digest // 255
        mixer = ones * 0x2545F491 | 1
        if length == 16:  # a thread's name. Bytes after its end only give it one more key, and looking for that is slow
            digest = little_endian(text) * mixer
            digest = (digest ^ digest >> 29 ^ little_endian(text + 8)) * mixer
            digest ^= digest >> 29
        else:
            for start in range(0, length, 8):
                chunk = little_endian(text + start)
                if length - start < 8:
                    chunk &= ~(~cython.cast(cython.ulonglong, 0) << 8 * (length - start))
                zeros = (chunk - ones) & ~chunk & (ones << 7)  # its lowest bit lies in the first NUL
                if zeros:
                    chunk &= (zeros ^ (zeros - 1)) >> 8
                digest = (digest ^ chunk) * mixer
                digest ^= digest >> 29
                if zeros:
                    break
        key = cython.cast(cython.longlong, digest)
        found = self.numbers.get(key)
        if not found:
            if self.numbers.count > 4096:  # every stream has one, so each stays small
                self.numbers.clear()
            found = self.intern(text, length) + 1
            self.numbers.put(key, found)
        return found - 1

    def intern(self, text: cython.p_uchar, length: int) -> int:
        return self.names.number(decode(text[:length]))
