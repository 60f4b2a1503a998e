"""The cgroups of a trace: their names, their limits, and their threads."""

import json
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from analyses.model.cgroups.limits import CPU, IO, MEMORY, Limits, parse_limits
from analyses.model.cgroups.log import Hierarchy
from analyses.model.cgroups.memberships import FOR_EVER, NO_GROUP, Holders, Memberships, follow, most_specific
from analyses.model.cgroups.names import POD, Label, names_of, paths_called, with_pods
from analyses.native.arrays import Ints, Mask, Table, distinct

_SYSTEMD = "name=systemd"
_MOST_HIERARCHIES = 32  # the kernel has 15 controllers


@dataclass(frozen=True, eq=False)
class Group:
    number: int
    name: str  # as its user knows it: a unit, a container, a pod, or the last part of its path
    path: str | None  # None for a container that is known only by a namespace
    parent: "Group | None" = field(repr=False)
    label: Label

    @property
    def lineage(self) -> list["Group"]:
        """Itself and its ancestors, innermost first."""
        return [self, *self.parent.lineage] if self.parent else [self]

    @property
    def is_root(self) -> bool:
        return self.path == "/"


class _Setting(NamedTuple):
    since: int  # it came into force after this,
    time: int  # and by this
    limits: Limits


class Groups:
    def __init__(self, notes: bytes, sightings: Table, threads: Table, holders: Holders) -> None:
        """From the arrays of a GroupLog; or with no notes, none."""
        self._notes: Mapping[str, Any] = defaultdict(list, json.loads(notes or b"{}"))
        self._sightings, self._threads, self._holders = sightings, threads, holders
        self._controllers: dict[int, list[str]] = dict(self._notes["controllers"])
        self._labels = with_pods({path: Label(*label) for path, label in self._notes["labels"] if path})
        paths = {outer for path in {*self._notes["sighted"], *self._notes["paths"]} for outer in _lineage(path)}
        self._named = names_of(sorted(paths), self._labels)
        self._by_path: dict[str, Group] = {}
        for number, (path, name) in enumerate(sorted(self._named.items()), 1):
            parent, label = self._by_path.get(_parent(path) or ""), self._labels.get(path, Label())
            self._by_path[path] = Group(number, name, path if path.startswith("/") else None, parent, label)
        self._by_number = [None, *self._by_path.values()]

    def __iter__(self) -> Iterator[Group]:
        """Parents come before their children."""
        return iter(self._by_path.values())

    def __getitem__(self, number: int) -> Group:
        group = self._by_number[number]
        assert group
        return group

    @property
    def count(self) -> int:
        """One more than the largest number."""
        return len(self._by_number)

    @cached_property
    def are_known(self) -> bool:
        """Whether the trace tells of any but the root."""
        return any(not group.is_root for group in self)

    def named(self, text: str) -> list[Group]:
        return [self._by_path[path] for path in paths_called(text, self._named, self._labels)]

    def under(self, *groups: Group) -> Mask:
        """By number: these, and all that lie in them."""
        found = np.zeros(self.count, np.bool_)
        found[[group.number for group in groups]] = True
        for _ in range(int(self._depths.max()) // 2):
            found |= found[self._parents]
        return found

    @cached_property
    def _parents(self) -> Ints:
        return np.array([NO_GROUP, *(group.parent.number if group.parent else NO_GROUP for group in self)])

    @cached_property
    def _depths(self) -> Ints:
        """A namespace tells more than the root, and less than any other cgroup."""
        return np.array([0, *(2 * len(group.lineage) + (group.path is None) for group in self)])

    def of(self, thread: int, time: int, controller: str | None = None) -> Group | None:
        return self._by_number[int(self.members(controller).at(thread, time))] if self.count > 1 else None

    def names_at(self, threads: Ints, times: Ints | int) -> np.ndarray[Any, Any]:
        """For each thread, its group's name or None."""
        numbers = self.members().at(threads, times) if self.are_known else np.zeros(len(threads), np.int64)
        found: np.ndarray[Any, Any] = self._names[numbers]
        return found

    @cached_property
    def _names(self) -> np.ndarray[Any, Any]:
        return np.array([None, *(group.name for group in self)], object)

    def members(self, controller: str | None = None) -> Memberships:
        """With cgroup v1, each controller may have a thread in another group. Its owner is the most specific."""
        names = {controller, "blkio"} if controller == IO else {controller}
        own = (one for number, one in self._hierarchies.items() if names & set(self._controllers.get(number, ())))
        return next(own, self._owners)

    def all_members(self) -> set[Memberships]:
        """By owner, and by each controller that has a tree of its own."""
        return {self.members(controller) for controller in (None, CPU, MEMORY, IO)}

    def is_version_1(self, controller: str) -> bool:
        return any(number > 0 and controller in names for number, names in self._controllers.items())

    @cached_property
    def _hierarchies(self) -> dict[int, Memberships]:
        """The one whose names are best comes first."""
        sightings = self._sightings.copy()
        numbers = [self._by_path[path].number if path else NO_GROUP for path in self._notes["sighted"]]
        sightings["group"] = np.array(numbers, np.int64)[sightings["group"]]

        def preference(hierarchy: int) -> tuple[bool, ...]:
            controllers = self._controllers.get(hierarchy, ())
            return CPU not in controllers, _SYSTEMD not in controllers, hierarchy == Hierarchy.CGROUP_NAMESPACES

        hierarchies = sorted(distinct(sightings["hierarchy"]).tolist() or [Hierarchy.UNIFIED], key=preference)
        return {
            one: follow(self._threads, sightings[sightings["hierarchy"] == one], self._holders)
            for one in hierarchies[:_MOST_HIERARCHIES]
        }

    @cached_property
    def _owners(self) -> Memberships:
        return most_specific(list(self._hierarchies.values()), self._depths)

    @property
    def has_limits(self) -> bool:
        """Whether the trace has the groups' limits, so that a group which shows none has none."""
        return bool(self._notes["settings"])

    @cached_property
    def _settings(self) -> dict[Group, list[_Setting]]:
        """With v1, a group's files come from several hierarchies."""
        found: dict[Group, list[_Setting]] = defaultdict(list)
        files: dict[Group, dict[int, dict[str, str]]] = defaultdict(dict)
        for path, since, time, hierarchy, seen in sorted(self._notes["settings"], key=lambda note: note[2]):
            if group := self._by_path.get(path):
                files[group][hierarchy], own = seen, found[group]
                if own and since <= own[-1].since:  # the same look, at another hierarchy
                    since = own.pop().since
                own.append(_Setting(since, time, parse_limits(ChainMap(*files[group].values()))))
        return dict(found)

    def limits(self, group: Group, time: int) -> Limits | None:
        """Its own, as last seen by then. None if the trace does not tell."""
        settings = self._settings.get(group)
        return next((one for one in reversed(settings) if one.time <= time), settings[0]).limits if settings else None

    def limits_during(self, group: Group, begin: int, end: int) -> list[Limits]:
        """All that may have been in force. The recorder sees a change up to a second late."""
        settings = self._settings.get(group, [])
        untils = [*(one.time for one in settings[1:]), FOR_EVER]
        return [one.limits for one, until in zip(settings, untils, strict=False) if one.since <= end and until >= begin]

    def sharing_quota(self, group: Group, time: int) -> list[Group]:
        """Itself, and those around it that have its quota from the same setting: its pod, or its scope under crun."""
        quota, found = (self.limits(group, time) or Limits()).quota_cpus, [group]
        for outer in group.lineage[1:] if quota else ():
            is_its_own = outer.name == group.name or POD.fullmatch((outer.path or "").rpartition("/")[2])
            found += [outer] if is_its_own and (self.limits(outer, time) or Limits()).quota_cpus == quota else []
        return found

    def limiting(self, thread: int, time: int, controller: str) -> list[tuple[Group, Limits]]:
        """The thread's group and its ancestors, innermost first, as far as they have a limit of this controller."""
        own = self.of(thread, time, controller)
        chain = ((group, self.limits(group, time)) for group in (own.lineage if own else ()))
        return [(group, limits) for group, limits in chain if limits and limits.has(controller)]


def _parent(path: str) -> str | None:
    return path.rpartition("/")[0] or "/" if path.startswith("/") and path != "/" else None


def _lineage(path: str | None) -> Iterator[str]:
    while path:
        yield path
        path = _parent(path)
