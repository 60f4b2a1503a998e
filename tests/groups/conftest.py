import pytest

from tests.app.conftest import explore  # noqa: F401
from tests.groups.files import write_pod
from tests.recording.conftest import kernel, lttui, root  # noqa: F401


@pytest.fixture(scope="session")
def pod(tmp_path_factory):
    return write_pod(tmp_path_factory.mktemp("pod") / "pod.data")
