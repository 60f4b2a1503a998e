"""Real servers in the guest, and the clients that measure them."""

import re
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

_POSTGRES = Path("/tmp/postgres")
_AS_POSTGRES = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
_NGINX = """daemon off; user root; pid /tmp/nginx.pid; error_log stderr; worker_processes 2; events {}
http {
    access_log off; server { listen 127.0.0.1:8080; return 200 ok; }
    client_body_temp_path /tmp/n; proxy_temp_path /tmp/n; fastcgi_temp_path /tmp/n; uwsgi_temp_path /tmp/n;
    scgi_temp_path /tmp/n;
}"""
_SECONDS = "3"


def printed_by(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, cwd="/tmp").stdout


def _postgres(program):
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))


@contextmanager
def serving():
    _POSTGRES.mkdir()
    shutil.chown(_POSTGRES, "postgres")
    printed_by(*_AS_POSTGRES, _postgres("initdb"), "--no-sync", "--no-locale", "--auth=trust", _POSTGRES)
    Path("/tmp/nginx.conf").write_text(_NGINX)
    Path("/tmp/query.sql").write_text("SELECT count(*) FROM pg_am;")
    commands = [*_AS_POSTGRES, _postgres("postgres"), "-D", _POSTGRES, "-k", "/tmp"], ["nginx", "-c", "/tmp/nginx.conf"]
    servers = [subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd="/tmp") for command in commands]
    while subprocess.run([_postgres("pg_isready"), "--quiet", "--host=127.0.0.1"]).returncode:
        time.sleep(0.5)
    try:
        yield
    finally:
        for server in servers:
            server.terminate()
            server.wait()
        shutil.rmtree(_POSTGRES)


def pgbench():
    """Queries a second."""
    options = "-n", "-h", "127.0.0.1", "-U", "postgres", "-c", "2", "-M", "prepared", "-f", "/tmp/query.sql"
    return float(
        re.search(r"tps = ([\d.]+)", printed_by(_postgres("pgbench"), *options, "-T", _SECONDS, "postgres"))[1]
    )


def wrk():
    """Requests a second."""
    printed = printed_by("wrk", "-t1", "-c2", f"-d{_SECONDS}", "http://127.0.0.1:8080/")
    return float(re.search(r"Requests/sec: *([\d.]+)", printed)[1])


def cyclictest():
    """The mean and the worst, in microseconds."""
    printed = printed_by("cyclictest", "--quiet", "--smp", "--priority=80", "--interval=2000", f"--duration={_SECONDS}")
    means, worsts = (list(map(int, re.findall(rf"{key}: *(\d+)", printed))) for key in ("Avg", "Max"))
    return statistics.mean(means), max(worsts)
