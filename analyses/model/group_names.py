"""What people call a cgroup."""

import re
from typing import NamedTuple

# As in docker-ID.scope, docker/ID, cri-containerd-ID.scope, x.slice:cri-containerd:ID, crio-ID and libpod-ID.scope.
CONTAINER = re.compile(r"(?:(?:.*:)?([a-z-]+)[-:])?([0-9a-f]{64})(?:\.scope)?")
# As in podUID, or kubepods-burstable-podUID.slice with _ for -. A static pod's has no dashes.
POD = re.compile(r"(?:.*-)?pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})(?:\.slice)?")


class Label(NamedTuple):
    """What a container runtime calls a group. A pod's own group has no container."""

    container: str = ""
    pod: str = ""
    namespace: str = ""
