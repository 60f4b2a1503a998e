"""The lines above the tables: the machine, and what watching it costs and misses."""

from textual.strip import Strip

from analyses.base.names import printable
from tui.drawing.lines import line, spread, while_they_fit, wrapped
from tui.drawing.look import ALERT, BOLD, FAINT, KEY
from tui.live.board import Board
from tui.live.tables import time_of_day
from tui.words import plural

_MOST_CAUTION_LINES = 3


def heading(board: Board, width: int) -> list[Strip]:
    caution = f"the recording has ended: {board.ended}" if board.ended else board.pulse.caution
    lines = wrapped(printable(caution), width, ALERT)[:_MOST_CAUTION_LINES]
    return [_title(board, width), _cost(board, width), *lines]


def _title(board: Board, width: int) -> Strip:
    setting = board.setting
    parts = [line((" lttui live  ", KEY), (printable(setting.host), BOLD))]
    parts += [line((f"only {printable(setting.only)}", BOLD))] * bool(setting.only)
    parts += [line(plural(len(board.overview.cpus), "CPU"))] if board.overview else []
    parts.append(line(f"Linux {printable(setting.kernel)}"))
    warnings = f"{plural(len(board.warnings), 'warning')} (?)  " if board.warnings else ""
    right = line((warnings, ALERT), time_of_day(board.epoch_ns, board.epoch_ns), " ")
    return spread(while_they_fit(parts, width - right.cell_length - 2), right, width)


def _cost(board: Board, width: int) -> Strip:
    lost = board.pulse.lost
    if board.lost_at is None:
        losses = line(("no loss ", FAINT))
    else:
        losses = line((f"{lost:,} lost, last at {time_of_day(board.lost_at, board.epoch_ns)} ", ALERT))
    if board.rates is None:
        return spread(line((" measuring its own cost…", FAINT)), losses, width)
    events, share = board.rates
    mebibytes = (board.pulse.memory_bytes + board.log.size) / 2**20
    parts = line(f" costs {share:.0%} of a CPU and {mebibytes:,.0f} MiB"), line(f"{events:,.0f} events/s")
    return spread(while_they_fit(parts, width - losses.cell_length - 1), losses, width)
