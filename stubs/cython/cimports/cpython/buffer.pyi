PyBUF_C_CONTIGUOUS: int

class Py_buffer:
    buf: object
    itemsize: int

def PyObject_GetBuffer(source: object, view: Py_buffer, flags: int) -> int: ...
def PyBuffer_Release(view: Py_buffer) -> None: ...
