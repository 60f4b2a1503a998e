"""The live view of a large, quiet machine, on a terminal. Each byte from the named pipe is two seconds."""

import random
import sys
import threading
from pathlib import Path

from analyses.record.live.log import Log
from analyses.record.live.overview import CpuLoad, GroupLoad, ServiceLoad
from analyses.record.live.saver import Saver
from tests.live.driver import SETTING, evidence, incident, pulse
from tests.support.scene import MS
from tui.live.app import LiveApp
from tui.live.board import Board

chance = random.Random(1)


def quiet_pulse(second):
    """Most CPUs and groups do next to nothing, and a few now and then do a little. Health checks come and go."""

    def little():
        return chance.expovariate(200), chance.expovariate(1000), round(chance.expovariate(3) * MS)

    services = [ServiceLoad(f"app-{n} :80", 0.5, *[chance.randrange(MS)] * 3) for n in chance.sample(range(8), 3)]
    groups = [GroupLoad(f"pod-{n}", f"/kubepods/pod-{n}", *little()) for n in chance.sample(range(300), 100)]
    return pulse(second, services, [CpuLoad(cpu, *little()) for cpu in range(64)], groups, lost=second)


def play():
    yield incident(1, evidence=evidence())
    with Path(sys.argv[1]).open("rb", buffering=0) as ticks:
        for number, _ in enumerate(iter(lambda: ticks.read(1), b""), 1):
            yield quiet_pulse(2 * number)


if __name__ == "__main__":
    app = LiveApp(Board(SETTING, Log(1 << 30)), lambda: None, Saver(None), use_ascii=False)
    threading.Thread(target=app.listen, args=[play()], daemon=True).start()
    app.run_on_terminal()
