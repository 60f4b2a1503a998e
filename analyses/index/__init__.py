"""The on-disk index: how it is built, stored, cached and read."""
