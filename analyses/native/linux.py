"""Declarations from Linux and the compiler, which are in the .pxd."""
