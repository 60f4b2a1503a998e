"""The Events tab: raw events, and syscalls by name."""
