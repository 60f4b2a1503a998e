"""`describe_python.py 3.12` describes that Python on a server like this one, as pex's --complete-platform takes it.

pex's shorter --platform stands for one manylinux tag alone, and our dependencies have different ones.
"""

import json
import platform
import sys

from packaging import markers, tags

GLIBC_MINOR = 28  # the oldest that NumPy has wheels for


def describe(version: str) -> dict[str, object]:
    number = tuple(map(int, version.split(".")))
    name = "cp" + version.replace(".", "")
    policies = [*(f"manylinux_2_{minor}" for minor in range(GLIBC_MINOR, 4, -1)), "manylinux2014"]
    systems = [f"{policy}_{platform.machine()}" for policy in policies]
    found = [*tags.cpython_tags(number, [name], systems), *tags.compatible_tags(number, name, systems)]
    versions = {
        "python_version": version,
        "python_full_version": f"{version}.0",
        "implementation_version": f"{version}.0",
    }
    return {"marker_environment": {**markers.default_environment(), **versions}, "compatible_tags": [*map(str, found)]}


if __name__ == "__main__":
    print(json.dumps(describe(sys.argv[1])))
