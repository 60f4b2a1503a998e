"""What is said of a cgroup's CPU quota, and of a group that took another's CPU."""

import shlex
from typing import NamedTuple

from analyses.base.sizes import percent
from analyses.base.times import format_length
from analyses.describe.explanation import Neighbour, Pool, Quota
from analyses.model.cgroups.groups import Group
from analyses.model.cgroups.limits import USUAL_WEIGHT
from analyses.model.cgroups.names import CONTAINER, PAYLOAD, POD, is_container, unit_of

_TOOLS = {"docker": "docker", "libpod": "podman", "nerdctl": "nerdctl"}  # by the start of a container's scope
_KUBERNETES, _SYSTEMD = "kubernetes", "systemd"


class _Setting(NamedTuple):
    """What one of a group's settings is called, by the kernel and by what manages groups."""

    file: str
    version_1_file: str
    kubernetes: str
    systemd: str
    option: str  # of a container tool's `update`


_QUOTA = _Setting("cpu.max", "cpu.cfs_quota_us", "resources.limits.cpu", "CPUQuota=N%", "--cpus N")
_WEIGHT = _Setting("cpu.weight", "cpu.shares", "resources.requests.cpu", "CPUWeight=N", "--cpu-shares N")


def whose_quota(owner: Group, quota: Quota) -> str:
    return "its own CPU quota" if quota.held.name == owner.name else f"the CPU quota of {owner.name}"


def used_up_by(owner: Group, quota: Quota) -> str:
    """Nothing, if that was before the trace."""
    if not quota.users:
        return ""
    is_own = quota.held.name == owner.name
    if user := quota.main_user:
        if is_own and user.group.name == owner.name:
            return f", which its {_threads(user)} used up"
        return f", which {_threads(user)} in {user.group.name} used up"
    count, most = sum(len(pool.threads) for pool in quota.users), quota.users[0]
    share = percent(most.duration_ns, sum(pool.duration_ns for pool in quota.users))
    return f", which {'its ' * is_own}{count:,} threads used up, most of all {most.name} ({share})"


def _threads(pool: Pool) -> str:
    return f"thread {pool.name}" if len(pool.threads) == 1 else f"{len(pool.threads):,} {pool.name} threads"


def quota_advice(owner: Group, quota: Quota) -> str:
    limits, setting = quota.limits, _how_to_set(_QUOTA, owner, quota.is_version_1)
    if limits and limits.quota_ns and limits.period_ns:
        allowed = f"{format_length(limits.quota_ns)} of CPU time in each {format_length(limits.period_ns)}"
        first = f"{owner.name} may use {allowed}. Raise that ({setting})"
    else:
        first = f"Check nr_throttled in cpu.stat of {owner.path or owner.name} and the groups above it. "
        first += f"Raise the quota ({setting})"
    user = quota.main_user
    if user is None:
        second = "run fewer threads in it"
    elif len(user.threads) > 1:
        second = f"run fewer {user.name} threads, or give them a group of their own"
    else:
        second = f"give {user.name} less work" + ", or a group of its own" * (len(quota.users) > 1)
    return f"{first}, or {second}. More CPUs or a higher priority will not help."


def _manager(group: Group) -> tuple[str, str] | None:
    """What would undo a change that is made in the group's files, and its word for the group."""
    *around, last = (group.path or "/").removesuffix(PAYLOAD).split("/")
    if group.label.pod or any(map(POD.fullmatch, [*around, last])):
        return _KUBERNETES, group.name
    if container := CONTAINER.fullmatch(last):
        tool = _TOOLS.get(container[1] or around[-1])
        return (tool, shlex.quote(group.name)) if tool else None
    is_delegated = any(is_container(part) or part.endswith((".service", ".scope")) for part in around)
    return (_SYSTEMD, shlex.quote(unit)) if (unit := unit_of(last)) and not is_delegated else None


def _how_to_set(setting: _Setting, group: Group, is_version_1: bool) -> str:
    file = setting.version_1_file if is_version_1 else setting.file
    if not (manager := _manager(group)):
        return f"{file} in {group.path}" if group.path else file
    tool, name = manager
    if tool == _KUBERNETES:
        return f"{setting.kubernetes} sets {file}"
    if tool == _SYSTEMD:
        return f"`systemctl set-property {name} {setting.systemd}` sets {file}"
    return f"`{tool} update {setting.option} {name}` sets {file}"


def neighbour_advice(neighbour: Neighbour, cpu: int | None) -> str:
    """A weight counts only against a group's siblings. The kubelet works all of its groups' out from the requests."""
    taker, loser, is_version_1 = neighbour.taker, neighbour.loser, neighbour.is_version_1
    rival = neighbour.rival
    quota = f"a quota ({_how_to_set(_QUOTA, taker, is_version_1)})"
    if all(_manager(group) == (_KUBERNETES, group.name) for group in (taker, loser)):
        first = f"Give {loser.name} a higher weight ({_how_to_set(_WEIGHT, loser, is_version_1)}) "
        first += f"or {taker.name} {quota}."
    elif neighbour.underdog:
        group, weight = neighbour.underdog
        first = f"{group.name} has a CPU weight of {weight}, where {USUAL_WEIGHT} is usual. Raise that "
        first += f"({_how_to_set(_WEIGHT, group, is_version_1)}), give {taker.name} {quota}, or keep it off CPU {cpu}."
    elif rival.name == taker.name:
        first = f"Give {taker.name} a lower weight ({_how_to_set(_WEIGHT, rival, is_version_1)}) or {quota}, "
        first += f"or keep it off CPU {cpu} (cpuset.cpus)."
    else:
        first = f"Give {taker.name} {quota}, or keep it off CPU {cpu} (cpuset.cpus). Weights count only among "
        first += f"siblings, so the one to lower is that of {rival.name} "
        first += f"({_how_to_set(_WEIGHT, rival, is_version_1)})."
    return first + f" {loser.name} has a CPU quota, but that did not hold it back." * neighbour.has_idle_quota
