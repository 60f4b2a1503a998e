"""Looks up the names of containers and pods in their runtimes' files.

Those files also hold environments, commands and secrets. Nothing leaves this module but a name.
"""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from analyses.model.cgroups.names import CONTAINER, POD, Label
from analyses.record.system import System

_MOST_BYTES = 16 << 20
_NAME = re.compile(r"/?([A-Za-z0-9][\w.-]{0,252})", re.ASCII)  # the most that any runtime allows
_DOCKER_ROOTS = ("var/lib/docker", "var/snap/docker/common/var-lib-docker")
_CONTAINERD_STATES = ("run/containerd", "run/k3s/containerd", "var/snap/microk8s/common/run/containerd")
_KEYS = (  # of labels and annotations, for each part of a Label
    ("io.kubernetes.cri.container-name", "io.kubernetes.container.name", "nerdctl/name"),
    ("io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"),
    ("io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace"),
)
_SANDBOX = "POD"  # what CRI-O and Docker call the container that holds a pod's namespaces


def may_have_label(path: str) -> bool:
    last = path.rpartition("/")[2]
    return bool(CONTAINER.fullmatch(last) or POD.fullmatch(last))


def _inside(document: object, *keys: str) -> object:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _name(*choices: object) -> str:
    matches = (_NAME.fullmatch(choice) for choice in choices if isinstance(choice, str))
    return next((match[1] for match in matches if match), "")


def _label(annotations: object, name: object = None) -> Label:
    container, pod, namespace = (_name(*(_inside(annotations, key) for key in keys)) for keys in _KEYS)
    return Label(container or _name(name) or _SANDBOX * bool(pod), pod, namespace)


class ContainerNames:
    """It remembers the lists that it has read, so it serves for a moment only."""

    def __init__(self, system: System, host: str) -> None:
        self._system, self._host = system, host
        self._folders: dict[str, list[str]] = {}
        self._lists: dict[str, dict[object, str]] = {}

    def label(self, path: str) -> Label | None:
        last = path.rpartition("/")[2]
        if pod := POD.fullmatch(last):
            found = self._of_pod(pod[1].replace("_", "-"))
        elif container := CONTAINER.fullmatch(last):
            found = self._of_container(container[2], self._home(path))
        else:
            return None
        return next(filter(any, found), None)

    def _of_pod(self, uid: str) -> Iterator[Label]:
        for folder in self._names_in("var/log/pods"):
            if folder.endswith(f"_{uid}"):
                namespace, pod, *_ = folder.split("_")
                yield Label("", _name(pod), _name(namespace))

    def _of_container(self, container: str, home: str | None) -> Iterator[Label]:
        for state in _CONTAINERD_STATES:
            for space in self._names_in(tasks := f"{state}/io.containerd.runtime.v2.task"):
                yield _label(_inside(self._json(f"{tasks}/{space}/{container}/config.json"), "annotations"))
        for root in self._docker_roots(home):
            config = self._json(f"{root}/containers/{container}/config.v2.json")
            yield _label(_inside(config, "Config", "Labels"), _inside(config, "Name"))
        crio = self._json(f"run/containers/storage/overlay-containers/{container}/userdata/config.json")
        yield _label(_inside(crio, "annotations"))
        storage = f"{home}/.local/share/containers/storage" if home else "var/lib/containers/storage"
        for driver in (name for name in self._names_in(storage) if name.endswith("-containers")):
            for file in ("containers.json", "volatile-containers.json"):
                yield Label(self._podman_names(f"{storage}/{driver}/{file}").get(container, ""))
        for log in self._names_in("var/log/containers"):
            if log.endswith(ending := f"-{container}.log") and log.count("_") == 2:
                pod, namespace, name = map(_name, log.removesuffix(ending).split("_"))
                yield Label(name, pod, namespace)

    def _docker_roots(self, home: str | None) -> Iterator[str]:
        yield from [f"{home}/.local/share/docker"] if home else _DOCKER_ROOTS
        if isinstance(chosen := _inside(self._json("etc/docker/daemon.json"), "data-root"), str):
            yield chosen.lstrip("/")

    def _home(self, path: str) -> str | None:
        """Of the user whose rootless container it is."""
        if not (user := re.search(r"/user-([1-9]\d*)\.slice/", path)):
            return None
        accounts = os.fsdecode(self._system.read(f"{self._host}etc/passwd"))
        home = re.search(rf"(?m)^[^:]*:[^:]*:{user[1]}:[^:]*:[^:]*:/([^:]+):", accounts)
        return home[1] if home else None

    def _podman_names(self, path: str) -> dict[object, str]:
        if path not in self._lists:
            listed = self._json(path)
            self._lists[path] = {
                str(_inside(entry, "id")): _name(*names)
                for entry in (listed if isinstance(listed, list) else [])
                if isinstance(names := _inside(entry, "names"), list)
            }
        return self._lists[path]

    def _names_in(self, folder: str) -> list[str]:
        if folder not in self._folders:
            self._folders[folder] = []
            with suppress(OSError):
                self._folders[folder] = [path.name for path in (self._system.root / self._host / folder).iterdir()]
        return self._folders[folder]

    def _json(self, path: str) -> Any:
        """A user may have put anything in the place of a file in their home, such as a pipe."""
        file = self._system.root / self._host / path
        with suppress(OSError, ValueError, RecursionError):
            if stat.S_ISREG(file.lstat().st_mode):
                with os.fdopen(os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as opened:
                    return json.loads(opened.read(_MOST_BYTES) or b"")
        return None
