"""What people call a cgroup."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

# As in docker-ID.scope, docker/ID, cri-containerd-ID.scope, x.slice:cri-containerd:ID, crio-ID and libpod-ID.scope.
CONTAINER = re.compile(r"(?:(?:.*:)?([a-z-]+)[-:])?([0-9a-f]{64})(?:\.scope)?")
# As in podUID, or kubepods-burstable-podUID.slice with _ for -. A static pod's has no dashes.
POD = re.compile(r"(?:.*-)?pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})(?:\.slice)?")
PAYLOAD = "/container"  # below a container's scope, where crun puts its processes
_NAMED_CONTAINER = re.compile(r"(?:crun|runc)-(.+)\.scope|lxc\.payload\.(.+)")
_SHORT_ID, _SHORT_UID = 12, 8  # the first is as `docker ps` shows it


class Label(NamedTuple):
    """What a container runtime calls a group. A pod's own group has no container."""

    container: str = ""
    pod: str = ""
    namespace: str = ""


def is_container(part: str) -> bool:
    return bool(CONTAINER.fullmatch(part) or _NAMED_CONTAINER.fullmatch(part))


def unit_of(part: str) -> str | None:
    """systemd puts a _ before a name that could be taken for a controller's file."""
    return part.removeprefix("_") if part.endswith((".service", ".scope", ".slice")) else None


def with_pods(labels: Mapping[str, Label]) -> dict[str, Label]:
    """A pod's containers know its name."""
    pods = {path.rpartition("/")[0]: one._replace(container="") for path, one in labels.items() if one.container}
    return {**{path: one for path, one in pods.items() if one.pod and POD.fullmatch(path.split("/")[-1])}, **labels}


def names_of(paths: Iterable[str], labels: Mapping[str, Label]) -> dict[str, str]:
    """Namesakes get their Kubernetes namespace in front, or as much of their paths as tells them apart.

    A container that is started again keeps its name.
    """
    namesakes: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for path in paths:
        name, around = _name_of(path, labels)
        namesakes[name][path] = around
    names: dict[str, str] = {}
    for name, arounds in namesakes.items():
        distinct, parts = set(arounds.values()), 0
        while len({around[:parts] for around in distinct}) < len(distinct):
            parts += 1
        names |= {path: "/".join([*reversed(around[:parts]), name]) for path, around in arounds.items()}
    return names


def _name_of(path: str, labels: Mapping[str, Label]) -> tuple[str, tuple[str, ...]]:
    """That of the innermost container, pod or unit, with the rest of its path; and what lies around, innermost first.

    The units of a container's own systemd count as the rest.
    """
    parts = path.split("/")
    if len(parts) == 1 or path == "/":  # a namespace, or the root
        return labels.get(path, Label()).container or path, ()
    containers = [place for place, part in enumerate(parts) if is_container(part) or POD.fullmatch(part)]
    units = [place for place, part in enumerate(parts) if part.endswith((".service", ".scope"))]
    place = (containers or ([] if parts[-1].endswith(".slice") else units) or [len(parts) - 1])[-1]
    label = labels.get("/".join(parts[: place + 1]), Label())
    rest = "".join(f"/{part}" for part in parts[place + 1 :]).removesuffix(PAYLOAD)
    around = filter(None, [label.namespace]) if containers else reversed(parts[:place])
    return _own_name(parts[place], label) + rest, tuple(around)


def _own_name(part: str, label: Label) -> str:
    if container := CONTAINER.fullmatch(part):
        name = "/".join(filter(None, (label.pod, label.container))) or container[2][:_SHORT_ID]
        return f"{name}/conmon" if (container[1] or "").endswith("conmon") else name
    if pod := POD.fullmatch(part):
        return label.pod or f"pod{pod[1][:_SHORT_UID]}"
    if named := _NAMED_CONTAINER.fullmatch(part):
        return named[1] or named[2]
    return unit_of(part) or part


def paths_called(text: str, names: Mapping[str, str], labels: Mapping[str, Label]) -> list[str]:
    """By a path or a name; or else by a part that stands alone, such as a container's name or id."""
    exact = [path for path, name in names.items() if text in (name, path)]
    return exact or [path for path in names if text in _aliases(path, labels.get(path, Label()))]


def _aliases(path: str, label: Label) -> set[str]:
    last = path.rpartition("/")[2]
    own = _own_name(last, label)
    found = {path.lstrip("/"), f"{path}/", f"/sys/fs/cgroup{path}", last, own, own.removesuffix(".service")}
    if (container := CONTAINER.fullmatch(last)) and not own.endswith("/conmon"):
        found |= {container[2], container[2][:_SHORT_ID], label.container}
    if pod := POD.fullmatch(last):
        found.add(pod[1].replace("_", "-"))
    if label.pod:
        found |= {label.pod, f"{label.namespace}/{label.pod}", f"{label.namespace}/{own}"}
    return found - {""}
