"""What is said of a cgroup's CPU quota, and of a group that took another's CPU."""

import shlex

from analyses.base.sizes import percent
from analyses.base.times import format_length
from analyses.describe.explanation import Neighbour, Pool, Quota
from analyses.model.group_names import CONTAINER, POD
from analyses.model.groups import Group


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
    limits, setting = quota.limits, _quota_setting(owner, quota.is_version_1)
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
        second = f"give {user.name} less work, or a group of its own"
    return f"{first}, or {second}. More CPUs or a higher priority will not help."


def _manager(group: Group) -> str | None:
    """What would undo a change that is made in the group's files."""
    parts = (group.path or "").split("/")
    if group.label.pod or any(map(POD.fullmatch, parts)):
        return "kubernetes"
    if container := CONTAINER.fullmatch(parts[-1]):
        runtime = container[1] or parts[-2]
        return "docker" if "docker" in runtime else "podman" if "libpod" in runtime else None
    return (
        "systemd"
        if parts[-1].endswith((".service", ".slice", ".scope")) and "user@" not in "".join(parts[:-1])
        else None
    )


def _quota_setting(group: Group, is_version_1: bool) -> str:
    name, file = shlex.quote(group.name), "cpu.cfs_quota_us" if is_version_1 else "cpu.max"
    match _manager(group):
        case "kubernetes":
            return f"resources.limits.cpu, which sets {file}"
        case "systemd":
            return f"`systemctl set-property {name} CPUQuota=N%` sets {file}"
        case str(tool):
            return f"`{tool} update --cpus N {name}` sets {file}"
    return f"{file} in {group.path}" if group.path else file


def neighbour_advice(neighbour: Neighbour, cpu: int | None) -> str:
    """A weight counts only against a group's siblings."""
    taker, loser = neighbour.taker, neighbour.loser
    rival = next(group for group in reversed(taker.lineage) if group not in loser.lineage)
    match _manager(rival):
        case "kubernetes":
            how = "requests.cpu sets cpu.weight, and limits.cpu sets cpu.max"
        case "systemd":
            how = f"`systemctl set-property {shlex.quote(rival.name)} CPUWeight=10`, or CPUQuota= for cpu.max"
        case str(tool):
            how = f"`{tool} update --cpu-shares 128 {shlex.quote(rival.name)}`, or --cpus for cpu.max"
        case _:
            how = "cpu.weight, cpu.max"
    innocent = f" {loser.name} has a CPU quota, but that did not hold it back." if neighbour.has_idle_quota else ""
    return f"Give {rival.name} a lower weight or a quota ({how}), or keep it off CPU {cpu} (cpuset.cpus).{innocent}"
