"""What people call a cgroup."""

import re
from collections.abc import Mapping
from typing import NamedTuple

# As in docker-ID.scope, docker/ID, cri-containerd-ID.scope, x.slice:cri-containerd:ID, crio-ID and libpod-ID.scope.
CONTAINER = re.compile(r"(?:(?:.*:)?([a-z-]+)[-:])?([0-9a-f]{64})(?:\.scope)?")
# As in podUID, or kubepods-burstable-podUID.slice with _ for -. A static pod's has no dashes.
POD = re.compile(r"(?:.*-)?pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})(?:\.slice)?")
_UNITS = (".service", ".scope")
_SHORT_ID = 12  # as `docker ps` shows it


class Label(NamedTuple):
    """What a container runtime calls a group. A pod's own group has no container."""

    container: str = ""
    pod: str = ""
    namespace: str = ""


def name_of(path: str, labels: Mapping[str, Label]) -> str:
    """That of the outermost container or the innermost unit around it, with the rest of its path.

    A container can hold a systemd of its own, and units lie in a user's or in a runtime's.
    """
    parts = path.split("/")
    if len(parts) == 1 or path == "/":  # a namespace, or the root
        return labels.get(path, Label()).container or path
    containers = [place for place, part in enumerate(parts) if CONTAINER.fullmatch(part)]
    units = [place for place, part in enumerate(parts) if part.endswith(_UNITS)]
    place = containers[0] if containers else units[-1] if units else len(parts) - 1
    if not containers and (POD.fullmatch(parts[-1]) or parts[-1].endswith(".slice")):
        place = len(parts) - 1
    inner = [part for part in parts[place + 1 :] if part != "container"]  # where crun puts the payload
    return "/".join([_own_name(parts[place], labels.get("/".join(parts[: place + 1]), Label())), *inner])


def _own_name(part: str, label: Label) -> str:
    if container := CONTAINER.fullmatch(part):
        name = "/".join(filter(None, (label.pod, label.container))) or container[2][:_SHORT_ID]
        return f"{name}/conmon" if (container[1] or "").endswith("conmon") else name
    if pod := POD.fullmatch(part):
        return label.pod or f"pod{pod[1].replace('_', '-')}"
    return part


def aliases(path: str, labels: Mapping[str, Label]) -> set[str]:
    """What else a user may type for it."""
    last, label = path.rpartition("/")[2], labels.get(path, Label())
    found = {path, path.lstrip("/"), f"{path}/", f"/sys/fs/cgroup{path}", last, last.removesuffix(".service")}
    if container := CONTAINER.fullmatch(last):
        found |= {container[2], container[2][:_SHORT_ID], label.container}
    if label.pod:
        found |= {label.pod, f"{label.namespace}/{label.pod}", f"{label.namespace}/{label.pod}/{label.container}"}
    return found - {""}
