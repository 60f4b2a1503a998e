"""Amounts of data, in words."""


def format_size(size: int) -> str:
    if size >= 1 << 30:
        return f"{size / 2**30:,.1f} GiB"
    if size >= 1 << 20:
        return f"{size / 2**20:,.1f} MiB"
    return f"{size / 2**10:.0f} KiB" if size >= 1 << 10 else f"{size} B"
