"""The live view with no recorder: the test gives it its news."""

import os

from analyses.base.times import GIGA
from analyses.record.live.evidence import Evidence
from analyses.record.live.log import Log
from analyses.record.live.news import Found, Pulse
from analyses.record.live.overview import CpuLoad, GroupLoad, Overview, ServiceLoad
from analyses.record.live.saver import Saver
from analyses.record.progress import Seen
from analyses.sources.formats.bounded import zstd
from tests.app.driver import Driver
from tests.recording.kernel import SAVED
from tests.support.scene import MS
from tui.live.app import LiveApp
from tui.live.board import Board, Setting

SETTING = Setting("db-7", "6.1.0", 100 * MS, 3 * GIGA)
LOCKED = "pgbench waited 3.59 s for postgres :5432, whose backend waited on a lock: stock-taker slept for 3.58 s (99%)"
SERVICES = [
    ServiceLoad("nginx :80", 1250, MS, 4 * MS, 9 * MS),
    ServiceLoad("postgres :5432", 48, 6 * MS, 15 * MS, 21 * MS),
]
CPUS = [CpuLoad(cpu, 0.1 * (cpu + 1), 0.02 * cpu, cpu * MS) for cpu in range(4)]
GROUPS = [
    GroupLoad("nginx.service", "/system.slice/nginx.service", 0.31, 0.04, 2 * MS),
    GroupLoad("search", "/kubepods/search", 0.2, 1.5, 80 * MS, 0.65, quota_cpus=0.2),
]


def evidence(content=None):
    """By default, of `worker` waiting for a mutex."""
    descriptor = os.memfd_create("evidence")
    os.write(descriptor, zstd.decompress(SAVED.read_bytes()) if content is None else content)
    return Evidence(descriptor)


def incident(number, sentence=LOCKED, length=GIGA, second=None, is_going_on=False, evidence=None):
    return Found(number, Seen(length, (second or number) * GIGA, 100, sentence), is_going_on, evidence)


def pulse(second, services=SERVICES, cpus=CPUS, groups=GROUPS, **more):
    """Of a machine with 5,000 events a second, on which lttui takes 3% of a CPU."""
    overview = Overview(second * GIGA, 2 * GIGA, services, cpus, groups)
    return Pulse(second * GIGA, 5000 * second, 0, second * 30 * MS, 90 << 20, overview=overview)._replace(**more)


class LiveDriver(Driver):
    def __init__(self, size=(80, 24), setting=SETTING, output=None, most_bytes=1 << 30, use_ascii=False):
        self.fired, self.board = 0, Board(setting, Log(most_bytes))
        self.saver = Saver(output)
        self._start(lambda: LiveApp(self.board, self._fire, self.saver, use_ascii), size, self.saver.finish)
        self.settle()

    def _fire(self):
        self.fired += 1

    def send_news(self, *news):
        async def post():
            self.app.listen(news)

        self.run(post())
        return self

    def hear(self, *news):
        return self.send_news(*news).wait_until(lambda: True).settle()

    def saved(self):
        return self.wait_until(lambda: not self.app.is_saving).settle()

    @property
    def is_frozen(self):
        return self.app.widgets is not None
