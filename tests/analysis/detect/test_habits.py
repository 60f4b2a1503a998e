"""Which sleeps and turns mattered. Times are in milliseconds."""

import pytest

from tests.analysis.plots import frames, preemptions, rpc, serves
from tests.analysis.stories import diagnoses, diagnosis, naps, ranked, stalls
from tests.support.scene import MS, UNINTERRUPTIBLE, Scene


@pytest.fixture
def scene():
    return Scene(end=2000, cpus=3, unit=MS)


@pytest.mark.parametrize("pause", [10, 0], ids=["paced", "in lockstep"])
def test_a_slow_answer_is_the_client_s_stall_and_the_server_s_work(scene, pause):
    rpc(scene, [1] * 20 + [200] + [1] * 5, pause)
    first, *others = stalls(scene)
    assert diagnosis(first) == ("client", "thread", "server", 200)
    assert first.usual_ns == MS and all(row.incident == 1 for row in others if row.duration_ns > MS)


def test_a_server_that_is_always_slow_is_listed_as_a_habit(scene):
    rpc(scene, [40] * 8)
    result = ranked(scene)
    habits = [(len(finding.waits), finding.background) for finding in result.findings if finding.worst.wait.length > MS]
    assert habits == [(8, "usual for this thread")] and not result.stands_out


def test_answers_that_vary_a_little_are_no_stall(scene):
    rpc(scene, [5, 10, 30, 8, 12, 40, 9, 11] * 3)
    assert not ranked(scene).stands_out


@pytest.mark.parametrize("call", ["epoll_wait", "poll", "accept", "read", "futex"])
def test_a_daemon_at_rest_is_not_late_however_long_and_however_busy_its_waker_was(scene, call):
    daemon, client = scene.cpus[0].switch(0, "daemon"), scene.cpus[1].switch(0, "batch").call(0, "write")
    time = 1
    for rest in [5] * 10 + [900] + [5] * 3:
        daemon.call(time, "write").returns(time).sleeps(time, call).resumes(time + rest + 0.01, "daemon")
        client.wake(time + rest, "daemon", 0)
        time += rest + 1
    daemon.sleeps(time, call)
    assert not ranked(scene).stands_out and max(row.duration_ns for row in stalls(scene)) < MS


def test_a_wait_for_a_child_is_no_stall(scene):
    scene.cpus[0].switch(0, "shell").fork(1, "job").wake(1, "job", 1).sleeps(1, "wait4").resumes(900.01, "shell")
    scene.cpus[1].switch(1, "job").call(900, "exit_group").exit(900).wake(900, "shell", 0)
    assert not ranked(scene).stands_out


def test_a_write_to_a_full_pipe_is_a_stall_of_the_reader_s_making(scene):
    scene.cpus[0].switch(0, "api").sleeps(10, "write").resumes(301, "api")
    naps(scene.cpus[1].switch(0, "shipper"), 1, "shipper", 300).call(300, "read").wake(300, "api", 0)
    assert diagnoses(scene) == [("api", "sleep", "shipper", 291)]


def test_a_producer_that_always_waits_for_its_consumer_is_not_stalled(scene):
    producer, consumer = scene.cpus[0].switch(0, "tar"), scene.cpus[1].switch(0, "gzip").call(0, "read")
    for time in range(1, 1000, 50):
        producer.sleeps(time, "write").resumes(time + 45.01, "tar")
        consumer.wake(time + 45, "tar", 0)
    producer.sleeps(1000, "pause")
    assert not ranked(scene).stands_out


def test_many_short_preemptions_add_up_to_one_long_turn(scene):
    frames(scene, lambda cpu: preemptions(cpu, 200, 300))
    assert diagnoses(scene)[0] == ("ui", "thread", "hog", 100)


def test_one_long_call_on_the_cpu_is_the_cause_of_its_turn(scene):
    frames(scene, lambda cpu: cpu.call(201, "munmap").returns(299))
    assert [(row.cause_kind, row.cause_name, row.duration_ns) for row in stalls(scene)] == [
        ("syscall", "munmap", 100 * MS)
    ]


def test_many_short_waits_for_the_disk_add_up_to_one_long_turn(scene):
    def faults(cpu):
        for time in range(200, 300, 5):
            cpu.switch(time + 0.1, None, UNINTERRUPTIBLE).disk_wakes(time + 5, "ui").switch(time + 5, "ui")

    frames(scene, faults)
    assert [(row.cause_kind, row.duration_ns) for row in stalls(scene)] == [("disk", 100 * MS)]


@pytest.mark.parametrize(("ret", "rows"), [(-11, 1), (0, 0)], ids=["refused", "granted"])
def test_naps_after_a_file_lock_was_refused_are_no_rests(scene, ret, rows):
    def tries(cpu):
        for time in range(200, 300, 20):
            naps(cpu.call(time, "fcntl").returns(time, ret), time, "ui", time + 20)

    frames(scene, tries)
    assert diagnoses(scene) == [("ui", "sleep", "ui", 100)] * rows


@pytest.mark.parametrize(("calls", "lengths"), [((), [100]), (range(202, 300, 2), []), ((205, 280), [75])])
def test_a_server_with_a_backlog_does_many_jobs_and_not_one_long_one(scene, calls, lengths):
    server = serves(scene)
    for time in calls:
        server.call(time, "recvfrom").returns(time + 0.1)
    server.sleeps(300, "epoll_wait")
    assert [round(row.duration_ns / MS) for row in stalls(scene) if row.duration_ns > MS] == lengths


def test_a_server_that_reads_one_connection_is_not_late_when_its_client_pauses_between_bursts(scene):
    client, server = scene.cpus[0].switch(0, "client"), scene.cpus[1].switch(0, "server").sleeps(0, "recvfrom")
    for time in [*range(1, 20), *range(900, 920)]:
        if time == 900:
            naps(client, 20, "client", 900)
        client.sends(time, "server", 1).sleeps(time, "recvfrom").resumes(time + 0.51, "client")
        server.resumes(time + 0.01, "server").sends(time + 0.5, "client", 0).sleeps(time + 0.5, "recvfrom")
    client.sleeps(920, "pause")
    assert not ranked(scene).stands_out


def test_a_pause_in_an_event_loop_is_no_rest(scene):
    server = serves(scene)
    naps(server, 201, "server", 501).sleeps(502, "epoll_wait")
    assert diagnoses(scene)[0] == ("server", "sleep", "server", 300)


def test_a_client_of_a_server_that_is_often_still_awake_is_late_too(scene):
    client, server = scene.cpus[0].switch(0, "client"), scene.cpus[1].switch(0, "server")
    time = 1
    for number, length in enumerate([2] * 150 + [300] + [2] * 10):
        if number % 2:
            server.sleeps(time - 0.1, "epoll_wait").resumes(time + 0.01, "server")
            client.sends(time, "server", 1)
        client.call(time, "sendto").sleeps(time, "ppoll").resumes(time + length + 0.01, "client")
        server.sends(time + length, "client", 0)
        time += length + 0.2
    server.sleeps(time, "epoll_wait")
    client.sleeps(time, "pause")
    assert diagnoses(scene)[0] == ("client", "thread", "server", 300)


def test_a_turn_in_which_a_thread_becomes_another_program_has_no_usual_length(scene):
    def renamed(cpu):
        scene.tids["login"] = scene.tids["ui"]
        for time in range(200, 300, 5):
            cpu.has("login").wake(time + 0.1, "hog").preempt(time + 0.1, "hog").switch(time + 5, "login")

    frames(scene, renamed)
    assert max(row.duration_ns for row in stalls(scene)) < 5 * MS


def test_a_worker_that_is_fed_by_another_thread_rests_in_its_read_though_it_has_just_sent_a_result(scene):
    worker, feeder = scene.cpus[0].switch(0, "worker"), scene.cpus[1].switch(0, "feeder")
    time = 1
    for pause in [2] * 12 + [150] + [2] * 3:
        for call, length in ("futex", 40), ("read", pause):
            worker.call(time, "write").returns(time).sleeps(time, call).resumes(time + length + 0.01, "worker")
            if call == "read":
                naps(feeder, time, "feeder", time + length - 0.01)
            feeder.call(time + length, "write").wake(time + length, "worker", 0)
            time += length + 1
    worker.sleeps(time, "futex")
    feeder.sleeps(time, "pause")
    assert not ranked(scene).stands_out


@pytest.mark.parametrize(("long_turns", "stands_out"), [(1, True), (8, False)])
def test_a_thread_that_spends_most_of_its_time_in_long_turns_is_just_busy(scene, long_turns, stands_out):
    cpu, time = scene.cpus[0].switch(0, "packer"), 0
    for work in [1] * 40 + [100] * long_turns + [1]:
        naps(cpu, time + work, "packer", time + work + 2)
        time += work + 2
    cpu.sleeps(time, "pause")
    assert ranked(scene).stands_out == stands_out
