from tests.app.conftest import explore
from tests.commands.conftest import lttui

__all__ = ["explore", "lttui"]
