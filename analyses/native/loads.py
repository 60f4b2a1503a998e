"""Reads integers from bytes, in either order. The functions are in the .pxd, so that other modules can inline them."""
