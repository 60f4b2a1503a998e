import pytest

from tests.app.conftest import explore
from tests.commands.conftest import lttui
from tests.stacks.test_user_names import build

__all__ = ["explore", "lttui"]


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("library"), 1)
