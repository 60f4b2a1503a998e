# What mypy needs to know of Cython's pure-Python mode. A pointer to a struct is typed as the struct.
from contextlib import AbstractContextManager
from typing import Any, Self, TypeAlias, TypeVar

_T = TypeVar("_T")

longlong: TypeAlias = int
size_t: TypeAlias = int
uchar: TypeAlias = int
uint: TypeAlias = int
ulonglong: TypeAlias = int
p_void: TypeAlias = object

class p_longlong:
    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...
    def __add__(self, count: int) -> Self: ...

class p_uchar:
    def __getitem__(self, index: int | slice) -> Any: ...
    def __setitem__(self, index: int, value: int) -> None: ...
    def __add__(self, count: int) -> Self: ...

class _Pointer:
    def __getitem__(self, target: type[_T]) -> type[_T]: ...

pointer: _Pointer
nogil: AbstractContextManager[None]

def cast(target: type[_T], value: object) -> _T: ...
def address(value: _T) -> _T: ...
