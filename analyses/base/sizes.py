"""Sizes and shares, as people read them."""


def format_size(size: int) -> str:
    if size >= 1 << 30:
        return f"{size / 2**30:,.1f} GiB"
    if size >= 1 << 20:
        return f"{size / 2**20:,.1f} MiB"
    return f"{size / 2**10:.0f} KiB" if size >= 1 << 10 else f"{size} B"


def percent(part: int, whole: int) -> str:
    """Rounded, but never up to 100% or down to 0%."""
    if 0 < 200 * part < whole:
        return "<1%"
    return "100%" if part == whole else f"{min(round(100 * part / whole), 99)}%"


def format_frequency(khz: int) -> str:
    return f"{khz / 1e6:.2f} GHz" if khz >= 1_000_000 else f"{khz // 1000} MHz"
