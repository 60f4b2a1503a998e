"""What `lttui record` notes of cgroups, from folders that stand for the kernel's and the runtimes'."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from analyses.model.cgroups.limits import Limits
from analyses.model.cgroups.names import Label
from analyses.record.cgroups.files import cpu_meter, meters_for
from analyses.record.cgroups.hierarchies import find_hierarchies, is_sampled
from analyses.record.cgroups.names import ContainerNames
from analyses.record.notes.readings import Readings
from analyses.record.system import System
from analyses.sources.formats.perfdata.abi import Sampled
from tests.groups.plots import ID, UID
from tests.recording.kernel import CPUS
from tests.support.tracepoints import MS

TID, WORKER = 230, 245  # in the recording that the kernel plays: one that runs throughout, and the one that stalls
CGROUPS, DOCKER = "sys/fs/cgroup", f"var/lib/docker/containers/{ID}/config.v2.json"
SECRET = "PASSWORD=hunter2"
CRI = {"container-name": "app", "sandbox-name": "search-0", "sandbox-namespace": "shop", "image-name": SECRET}
KUBELET = {"container.name": "app", "pod.name": "search-0", "pod.namespace": "shop"}
IN_POD = Label("app", "search-0", "shop")


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


def group(root, path, *threads, files=()):
    own = {"cgroup.threads": "".join(f"{tid}\n" for tid in threads), **dict(files)}
    write(root, {f"{CGROUPS}{path}/{name}": content for name, content in own.items()})


@pytest.fixture
def host(root):
    """With cgroup v2."""
    mounts = f"30 24 0:26 / /{CGROUPS} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
    write(root, {"proc/self/mountinfo": mounts, f"{CGROUPS}/cgroup.controllers": "cpu io memory\n"})
    return root


@pytest.fixture
def record(lttui, kernel):
    def record_and_list(command="groups", *options, seconds=0.6):
        assert lttui("record", "--seconds", seconds, "--no-open", "-o", "a.data").status == 0
        return lttui(command, "a.data", "--json", *options).rows

    return record_and_list


def test_a_container_has_its_name_limits_throttling_and_pid_and_nothing_else_leaves_its_files(
    host, kernel, record, lttui
):
    path, limits = f"/system.slice/docker-{ID}.scope", {"cpu.max": "50000 100000\n", "memory.max": "4096\n"}
    group(host, path, TID, files=limits | {"cpu.stat": "nr_throttled 1\nthrottled_usec 500\n"})
    write(host, {DOCKER: {"Name": "/shop", "Config": {"Env": [SECRET], "Cmd": [SECRET], "Labels": {"a": SECRET}}}})
    write(host, {f"proc/{TID}/status": f"Name:\tworker\nNSpid:\t{TID}\t1\n", f"proc/{TID}/environ": SECRET})
    later = {f"{CGROUPS}{path}/cpu.stat": "nr_throttled 2\nthrottled_usec 7500\n"}
    kernel.happenings = [(300 * MS, lambda: write(host, later))]
    (row,) = record("groups", "--group", "shop")
    assert (row["path"], row["quota_cpus"], row["memory_max_bytes"], row["throttled_ns"]) == (path, 0.5, 4096, 7 * MS)
    assert {row["inner_pid"] for row in lttui("threads", "a.data", "--json", "--group", "shop").rows} == {1}
    assert b"hunter2" not in Path("a.data").read_bytes()


def test_with_version_1_the_unit_is_in_one_tree_and_the_quota_in_another(root, record, lttui):
    trees = {"1:name=systemd": "systemd", "2:cpu,cpuacct": "cpu,cpuacct", "3:perf_event": "perf_event"}
    mounts = (f"1 1 0:1 / /{CGROUPS}/{at} rw - cgroup cgroup rw,{key[2:]}\n" for key, at in trees.items())
    write(root, {"proc/self/mountinfo": "".join(mounts), "proc/self/cgroup": "".join(f"{key}:/\n" for key in trees)})
    write(root, {f"{CGROUPS}/{at}/release_agent": "" for at in trees.values()})
    quota = {"cpu.cfs_quota_us": "50000", "cpu.cfs_period_us": "100000", "cpu.stat": "throttled_time 5"}
    group(root, "/systemd/system.slice/db.service", files={"tasks": str(TID)})
    group(root, "/cpu,cpuacct/slow", files={"tasks": str(TID), **quota})
    assert [one.number for one in find_hierarchies(System(root))] == [1, 2] and not is_sampled(System(root))
    assert {row["name"]: row["quota_cpus"] for row in record()} == {"db.service": None, "slow": 0.5}
    assert TID in [row["tid"] for row in lttui("threads", "a.data", "--json", "--group", "slow").rows]


def test_in_a_container_it_takes_the_host_s_tree_and_never_a_part_of_one(host):
    write(host, {".dockerenv": "", f"{CGROUPS}/cgroup.events": ""})
    assert find_hierarchies(System(host)) == []
    shutil.copytree(host / "proc/self", host / "proc/1")
    write(host, {f"proc/1/root/{CGROUPS}/cgroup.controllers": "cpu"})
    assert [one.folder for one in find_hierarchies(System(host))] == [f"proc/1/root/{CGROUPS}"]


def test_a_group_and_a_limit_that_come_while_it_records_are_noted_from_then_on(host, kernel, record, lttui):
    group(host, "/init", TID)
    kernel.happenings = [
        (300 * MS, lambda: (group(host, "/init"), group(host, "/jobs/late", TID))),
        (900 * MS, lambda: group(host, "/jobs/late", TID, files={"cpu.max": "20000 100000"})),
    ]
    assert {row["name"]: row["quota_cpus"] for row in record(seconds=1.5)}["late"] == 0.2
    assert {row["name"]: row["quota_cpus"] for row in lttui("groups", "a.data", "--json", "--end", "800ms").rows}[
        "late"
    ] is None


@pytest.mark.parametrize("most_watches", ["0", "8192"])
def test_it_looks_again_for_a_name_that_comes_late_and_at_groups_that_it_cannot_watch(
    host, kernel, record, most_watches
):
    write(host, {"proc/sys/fs/inotify/max_user_watches": most_watches})
    group(host, f"/docker/{ID}", TID)
    limit = {f"{CGROUPS}/docker/memory.max": "4096"}
    kernel.happenings = [(100 * MS, lambda: write(host, {DOCKER: {"Name": "/shop"}, **limit}))]
    assert {row["name"]: row["memory_max_bytes"] for row in record(seconds=2.6)} == {"shop": None, "docker": 4096}


def test_a_group_that_is_removed_keeps_its_name(host, kernel, record):
    group(host, "/job/step", TID, files={"cpu.max": "20000 100000"})
    kernel.happenings = [(200 * MS, lambda: shutil.rmtree(host / CGROUPS / "job"))]
    assert [(row["name"], row["quota_cpus"]) for row in record()] == [("step", 0.2)]


def test_a_kernel_whose_samples_have_no_group_is_recorded_without(host, kernel, record):
    group(host, "/web", TID)
    asked = []
    kernel.refusal = lambda one: one.sampled & Sampled.CGROUP and (asked.append(one) or errno.EINVAL)
    assert [row["name"] for row in record()] == ["web"] and asked


@pytest.mark.parametrize(("name", "is_saved"), [("web", True), ("other", False)])
def test_a_trigger_can_be_for_a_group_and_the_file_has_the_groups(host, lttui, kernel, name, is_saved):
    group(host, "/web", TID)
    kernel.happenings = [(1000 * MS, lambda: group(host, "/web", TID, WORKER))]  # once it is born
    result = lttui("record", "--when", "50ms", "--keep", "1s", "--group", name, "--seconds", 3.15, "-o", "a.data")
    assert Path("a.data").exists() == is_saved == ("no group has the name" not in result.err)
    assert not is_saved or lttui("triage", "a.data", "--json").rows[0]["group"] == "web"


@pytest.mark.parametrize("option", [["--group", "web"], ["--process", "worker"]])
def test_only_that_groups_syscalls_are_recorded_and_the_file_says_so(host, lttui, kernel, option):
    group(host, "/web/inner", WORKER)
    group(host, "/web")
    write(host, {f"proc/{WORKER}/cgroup": "0::/web\n"})
    kernel.happenings = [(500 * MS, lambda: signal.raise_signal(signal.SIGUSR1))]
    lttui("record", "--when", "1s", "--keep", "200ms", *option, "-o", "a.data")
    assert kernel.groups == ["web"] * 2 * CPUS
    assert "syscalls were recorded only in /web" in lttui("triage", "a.data", "--json").json["warnings"]


def test_a_process_of_the_root_group_narrows_nothing(host, lttui, kernel):
    write(host, {f"proc/{WORKER}/cgroup": "0::/\n"})
    assert lttui("record", "--when", "1s", "--process", "worker", "--seconds", 0.3).status == 0 and not kernel.groups


def test_a_service_that_is_restarted_is_followed_into_its_new_group(host, lttui, kernel):
    def restart():
        (host / CGROUPS / "web").rename(host / "old")
        group(host, "/web", TID)

    group(host, "/web", TID)
    kernel.happenings = [(1000 * MS, restart)]
    assert lttui("record", "--when", "1s", "--group", "web", "--seconds", 4).status == 0
    assert kernel.groups == ["web"] * 4 * CPUS and not kernel.open_events


@pytest.mark.parametrize(
    ("path", "files", "label"),
    [
        (f"/docker/{ID}", {DOCKER: {"Name": "/shop"}}, Label("shop")),
        (
            f"/docker/{ID}",
            {"etc/docker/daemon.json": {"data-root": "/big"}, f"big/containers/{ID}/config.v2.json": {"Name": "/a"}},
            Label("a"),
        ),
        (
            f"/cri-containerd-{ID}.scope",
            {
                f"run/containerd/io.containerd.runtime.v2.task/k8s.io/{ID}/config.json": {
                    "annotations": {f"io.kubernetes.cri.{key}": value for key, value in CRI.items()}
                }
            },
            IN_POD,
        ),
        (
            f"/crio-{ID}.scope",
            {
                f"run/containers/storage/overlay-containers/{ID}/userdata/config.json": {
                    "annotations": {f"io.kubernetes.{key}": value for key, value in KUBELET.items()}
                }
            },
            IN_POD,
        ),
        (f"/kubepods/pod{UID}/{ID}", {f"var/log/containers/search-0_shop_app-{ID}.log": ""}, IN_POD),
        (f"/kubepods/pod{UID}", {f"var/log/pods/shop_search-0_{UID}/app/0.log": ""}, IN_POD._replace(container="")),
        (
            f"/machine.slice/libpod-{ID}.scope",
            {"var/lib/containers/storage/overlay-containers/containers.json": [{"id": ID, "names": ["db"]}, 7]},
            Label("db"),
        ),
        (
            f"/user.slice/user-1000.slice/libpod-{ID}.scope",
            {
                "etc/passwd": "ann:x:1000:1000::/home/ann:/bin/sh\n",
                "home/ann/.local/share/containers/storage/vfs-containers/containers.json": [{"id": ID, "names": ["a"]}],
            },
            Label("a"),
        ),
        *((f"/docker/{ID}", {DOCKER: odd}, None) for odd in ({"Name": SECRET}, {"Name": [1]}, "[" * 9999, "{", [])),
    ],
)
def test_each_runtime_s_files_give_a_name_and_only_what_could_be_one(tmp_path, path, files, label):
    write(tmp_path, files)
    assert ContainerNames(System(tmp_path), "").label(path) == label


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to(path.with_name("private"))])
def test_a_pipe_or_a_link_in_the_place_of_a_runtime_s_file_is_not_read(tmp_path, make):
    write(tmp_path, {Path(DOCKER).with_name("private"): {"Name": "/secret"}})
    make(tmp_path / DOCKER)
    assert ContainerNames(System(tmp_path), "").label(f"/docker/{ID}") is None


def test_thousands_of_counters_cost_a_thousand_files_a_second_and_one_that_moves_comes_first(kernel):
    reads = []

    class Counting(System):
        def read(self, path):
            reads.append(path)
            return b"nr_throttled %d" % (kernel.now if path == "0/cpu.stat" else 0)

    readings = Readings(Counting())
    for number in range(2000):
        readings.add(cpu_meter(str(number), str(number)))
    reads.clear()
    for _ in range(30):
        kernel.now += 100 * MS
        readings.take_due()
    assert len(set(reads)) == 2000 and len(reads) <= 256 + 2900 and reads.count("0/cpu.stat") == 30


def test_costly_counters_are_read_only_once_a_cheap_one_shows_the_limit_reached(tmp_path):
    (meter,), readings = meters_for(Limits(memory_max=4096), "web", "web", False), Readings(System(tmp_path))
    write(tmp_path, {"web/memory.events": "max 0\n", "web/memory.stat": "workingset_refault_file 3\nzswap 1\n"})
    first, resting = readings.add(meter), readings.read(meter)
    write(tmp_path, {"web/memory.events": "max 1\n"})
    assert [b"workingset" in notes for notes in (first, resting, readings.read(meter))] == [True, False, True]
    assert b"zswap" not in first
