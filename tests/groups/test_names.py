"""What a group is called, and what its files say of its limits."""

import pytest

from analyses.model.cgroups.limits import IoLimit, Limits, parse_limits
from analyses.model.cgroups.names import Label, names_of, paths_called, with_pods
from tests.groups.plots import ID, OTHER_ID, UID

POD = f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{UID.replace('-', '_')}.slice"
IN_POD, SEARCH = f"{POD}/cri-containerd-{ID}.scope", Label("app", "search-7d9f", "shop")
USER = "/user.slice/user-1000.slice/user@1000.service"


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/", "/"),
        ("/batch/nightly", "nightly"),
        ("/system.slice", "system.slice"),
        ("/system.slice/nginx.service", "nginx.service"),
        ("/system.slice/_cpu.service", "cpu.service"),
        ("/system.slice/postgresql.service/workers", "postgresql.service/workers"),
        (f"{USER}/app.slice", "app.slice"),
        (f"{USER}/app.slice/sync.service", "sync.service"),
        (f"/system.slice/docker-{ID}.scope", ID[:12]),
        (f"/docker/{ID}", ID[:12]),
        (f"/docker/{ID}/system.slice/cron.service", f"{ID[:12]}/system.slice/cron.service"),
        (f"/docker/{OTHER_ID}{IN_POD}", ID[:12]),
        (f"/system.slice/containerd.service/kubepods-pod{UID}.slice:cri-containerd:{ID}", ID[:12]),
        (f"/machine.slice/libpod-{ID}.scope/container", ID[:12]),
        (f"/machine.slice/libpod-conmon-{ID}.scope", f"{ID[:12]}/conmon"),
        ("/system.slice/crun-shop.scope/container", "shop"),
        ("/system.slice/runc-shop.scope", "shop"),
        ("/lxc.payload.shop", "shop"),
        (POD, "pod0e6d1f3a"),
        (f"/kubepods/besteffort/pod{UID}", "pod0e6d1f3a"),
    ],
)
def test_a_path_alone_gives_the_unit_or_the_container(path, name):
    assert names_of([path], {}) == {path: name}


def test_a_container_has_its_runtime_s_name_and_gives_its_pod_one():
    docker = f"/docker/{OTHER_ID}"
    labels = with_pods({docker: Label("redis"), IN_POD: SEARCH})
    assert list(names_of([docker, "/docker", POD, IN_POD], labels).values()) == [
        "redis",
        "docker",
        "search-7d9f",
        "search-7d9f/app",
    ]


def test_namesakes_get_as_much_of_their_paths_as_tells_them_apart():
    paths = ["/system.slice/dbus.service", f"{USER}/session.slice/dbus.service", "/a/x/web", "/b/x/web"]
    assert [*names_of(paths, {}).values()] == [
        "system.slice/dbus.service",
        "session.slice/dbus.service",
        "a/x/web",
        "b/x/web",
    ]


@pytest.mark.parametrize(
    ("namespace", "names"),
    [("shop", {"search-7d9f/app"}), ("test", {"shop/search-7d9f/app", "test/search-7d9f/app"})],
)
def test_a_container_that_restarts_keeps_its_name_and_one_in_another_namespace_does_not(namespace, names):
    labels = {IN_POD: SEARCH, f"/kubepods/pod{UID}/{OTHER_ID}": SEARCH._replace(namespace=namespace)}
    assert set(names_of(labels, labels).values()) == names


@pytest.mark.parametrize(
    ("text", "found"),
    [
        *((text, [IN_POD]) for text in ("search-7d9f/app", "app", ID, ID[:12], "shop/search-7d9f/app", IN_POD[1:])),
        *((text, [POD]) for text in ("search-7d9f", UID, POD, f"{POD}/", f"/sys/fs/cgroup{POD}")),
        ("shop/search-7d9f", [POD, IN_POD]),
        ("nginx", ["/nginx.service"]),
        ("api", ["/api"]),
        ("dbus.service", ["/a/dbus.service", "/b/dbus.service"]),
        ("search", []),
        ("", []),
    ],
)
def test_what_a_user_may_type(text, found):
    labels = with_pods({IN_POD: SEARCH})
    units = ["/nginx.service", "/api", "/api.service", "/a/dbus.service", "/b/dbus.service", f"/crio-conmon-{ID}.scope"]
    assert paths_called(text, names_of([POD, IN_POD, *units], labels), labels) == found


def test_both_versions_give_the_same_limits():
    second = {"cpu.max": "50000 100000", "cpu.weight": "50", "memory.max": "4096", "io.max": "8:16 rbps=max wbps=500"}
    first = {"cpu.cfs_quota_us": "50000", "cpu.cfs_period_us": "100000", "cpu.shares": "512"}
    first |= {"memory.limit_in_bytes": "4096", "blkio.throttle.write_bps_device": "8:16 500"}
    limits = Limits(50_000_000, 100_000_000, 50, 4096, io=(IoLimit(8 << 20 | 16, "wbps", 500),))
    assert parse_limits(second) == parse_limits(first) == limits
    assert (limits.quota_cpus, str(limits.io[0])) == (0.5, "8:16 wbps=500")


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "max 100000", "memory.max": "max", "memory.high": "max", "io.max": ""},
        {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000", "memory.limit_in_bytes": "9223372036854771712"},
        {"cpu.max": "1000 1"},
        {"cpu.max": f"{10**17} 100000"},
        {"cpu.max": "\0 ²", "io.max": "8:16"},
    ],
)
def test_no_limit_and_one_that_no_kernel_takes_are_none(files):
    assert parse_limits(files) == Limits()
