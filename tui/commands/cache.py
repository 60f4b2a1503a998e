"""`lttui cache`."""

from datetime import datetime
from pathlib import Path

import click

from tui.commands.options import cache_dir_option


@click.command()
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
@cache_dir_option
def cache(action: str, cache_dir: Path | None) -> None:
    """Show or clear the cached indexes. Bookmarks are kept elsewhere.

    \b
    Examples:
      lttui cache
      lttui cache clear
    """
    from analyses.base.folders import cache_folder
    from analyses.base.names import printable
    from analyses.index.cache import Cache

    store = Cache(cache_dir or cache_folder())
    if action == "clear":
        store.evict(0)
    entries = store.entries()
    total = sum(entry.size for entry in entries) / 2**20
    print(printable(f"{store.folder}: {len(entries)} {'entry' if len(entries) == 1 else 'entries'}, {total:,.1f} MiB"))
    for entry in reversed(entries):
        used = datetime.fromtimestamp(entry.last_used)
        print(f"  {used:%Y-%m-%d %H:%M}  {entry.size / 2**20:9,.1f} MiB  {entry.path.name}")
