"""The installed command, through a real OpenSSH server on loopback, and inside tmux."""

import getpass
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import BUNDLED, program
from tests.support.polling import is_ready
from tests.support.terminal import Terminal

LTTUI = Path(sys.executable).with_name("lttui")


@pytest.fixture
def ssh(tmp_path):
    """The client's command line, for a server of the test's own with throwaway keys."""
    for name in ("host", "user"):
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # which its service would make
    settings = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={tmp_path}/user.pub", "PidFile=none"]
    settings += ["StrictModes=no", "AuthenticationMethods=publickey"]
    command = [program("sshd"), "-D", "-e", "-f", os.devnull, "-h", tmp_path / "host", *(f"-o{s}" for s in settings)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert "listening" in server.stderr.readline()
        client = [program("ssh"), "-t", "-F", os.devnull, "-i", tmp_path / "user", "-p", str(port)]
        client += ["-oIdentityAgent=none", "-oBatchMode=yes", f"-oUserKnownHostsFile={tmp_path}/known"]
        yield [*client, f"{getpass.getuser()}@127.0.0.1"]
        server.terminate()


def lttui(trace):
    folders = [f"{name}={os.environ[name]}" for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME")]
    return shlex.join(["env", "LC_ALL=C.UTF-8", *folders, str(LTTUI), str(BUNDLED / trace)])


def walk_to_the_proof(terminal):
    terminal.wait_for("priority inversion").type("\r").wait_for("CPU 1 at")
    terminal.type("\r").wait_for("next_comm=mid-spinner")
    terminal.type("\x7f\x7f").wait_for("Incidents")
    terminal.resize(200, 50)
    return terminal.wait_for("next cause").type("q").status


def test_from_a_login_to_the_event_that_proves_the_cause(ssh):
    with Terminal([*ssh, lttui("inversion")]) as terminal:
        assert walk_to_the_proof(terminal) == 0 and terminal.is_restored


def test_the_same_inside_tmux(tmp_path):
    tmux = [program("tmux"), "-u", "-f", os.devnull, "-S", tmp_path / "socket"]
    try:
        with Terminal([*tmux, "new-session", lttui("inversion")], size=(80, 25)) as terminal:
            assert walk_to_the_proof(terminal) == 0
    finally:
        subprocess.run([*tmux, "kill-server"], capture_output=True)


def test_a_dropped_connection_ends_the_process(ssh, tmp_path):
    with Terminal([*ssh, f"echo $$ > {tmp_path}/pid; exec {lttui('inversion')}"]) as terminal:
        terminal.wait_for("priority inversion")
        process = os.pidfd_open(int((tmp_path / "pid").read_text()))
    assert is_ready(process, 120)
    os.close(process)
