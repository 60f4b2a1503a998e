import pytest

from analyses.record.flight.helper import Helper
from analyses.record.progress import PAUSE_S
from analyses.record.system import System
from tests.commands.conftest import lttui  # noqa: F401
from tests.recording.kernel import Kernel, lay_out


@pytest.fixture
def root(tmp_path_factory):
    lay_out(path := tmp_path_factory.mktemp("root"))
    return path


@pytest.fixture
def kernel(root, tmp_path, monkeypatch):
    """No time passes while the helper works, so what is saved does not depend on this machine's speed."""
    collect = Helper.collect
    monkeypatch.setattr(Helper, "collect", lambda helper, within_s=0: collect(helper, within_s=None))
    monkeypatch.setattr("analyses.record.flight.helper.cpu_ns", lambda: 0)
    monkeypatch.setattr("tui.commands.recording.System", lambda: System(root))
    monkeypatch.setattr("tui.commands.recording.take_name", lambda _: None)
    monkeypatch.setattr("analyses.symbols.kernel.RUNNING", root / "proc/kallsyms")
    monkeypatch.chdir(tmp_path)
    return Kernel(monkeypatch)


@pytest.fixture
def short_rounds(monkeypatch):
    """As on a busy machine, for a scene whose steps lie closer together than a quiet one's rounds."""
    monkeypatch.setattr("analyses.record.flight.recorder._CALM_PAUSE_S", PAUSE_S)
