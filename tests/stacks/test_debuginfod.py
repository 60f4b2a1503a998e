"""Nothing is fetched unless an option asks for it, and only a whole file of the right build is kept."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from analyses.base.limits import Limit
from analyses.symbols.files import debuginfod
from tests.stacks.common import perf_data, sleeps
from tests.support.elf_writer import BASE, TEXT, elf, loaded_bytes
from tests.support.perfdata_writer import mapping

ID, OTHER_ID = "ab" * 20, "cd" * 20
DEBUG = elf({}, [("serve", TEXT, 16)], ID)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.answer(self)

    def send(self, content, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "fetched"))
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url, server.ended = [], f"http://127.0.0.1:{server.server_port}", threading.Event()
        server.answer = lambda it: it.send(DEBUG) if it.path.endswith(f"{ID}/debuginfo") else it.send(b"", 404)
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.ended.set()
        server.shutdown()


@pytest.fixture
def stacks(lttui, tmp_path):
    ids = enumerate([ID, OTHER_ID])
    notes = [mapping(100, BASE + (n << 20), loaded_bytes(DEBUG), f"/app{n}", build_id=one) for n, one in ids]
    path = perf_data(tmp_path, sleeps(([], [TEXT, TEXT + (1 << 20) + 1])), *notes)
    (tmp_path / "kallsyms").write_text("ffffffff81000000 T __schedule\n")
    return lambda *options: lttui("stacks", path, "--folded", *options)


def limit(monkeypatch, **limits):
    monkeypatch.setattr(debuginfod, "Limit", SimpleNamespace(**Limit.__members__ | limits))


def kept(tmp_path):
    return [path.name for path in (tmp_path / "fetched").rglob("*")]


def test_the_variable_alone_fetches_nothing(server, stacks, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    assert "app0+0x1000" in stacks().out and server.asked == []


def test_a_file_is_fetched_once_and_then_serves_without_the_option(server, stacks):
    result = stacks("--debuginfod", f"{server.url}/a {server.url}/b/")
    assert ";serve;" in result.out and f"{server.url}/b/ does not have it" in result.err
    assert ";serve;" in stacks().out and ";serve;" in stacks("--debuginfod", server.url).out
    assert [path for path in server.asked if path.endswith(f"{ID}/debuginfo")] == [f"/a/buildid/{ID}/debuginfo"]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda it: it.send(elf({}, [("serve", TEXT, 16)], "ef" * 20)), "not of that build"),
        (lambda it: it.send(b"<html>"), "not of that build"),
        (lambda it: it.send(DEBUG, Content_Length=len(DEBUG) + 1), "only part"),
        (lambda it: it.send(b"", Content_Length=len(DEBUG) + 2), "larger than"),
        (lambda it: it.send(DEBUG + bytes(2)), "larger than"),
        (lambda it: it.send(b"", 503), "answered 503"),
        (lambda it: it.send(b"", 302, Location=it.server.url.replace("http", "ftp")), "unknown url type"),
    ],
)
def test_a_bad_answer_is_named_and_leaves_nothing(server, stacks, tmp_path, monkeypatch, answer, words):
    server.answer = answer
    limit(monkeypatch, FETCHED_BYTES=len(DEBUG) + 1)
    result = stacks("--debuginfod", server.url)
    assert result.status == 0 and "serve" not in result.out and words in result.err and kept(tmp_path) == []


def test_a_redirect_is_followed(server, stacks):
    server.answer = lambda it: it.send(DEBUG) if it.path == "/file" else it.send(b"", 302, Location="/file")
    assert ";serve;" in stacks("--debuginfod", server.url).out


@pytest.mark.parametrize(("name", "words"), [("FETCH_SECONDS", "took longer"), ("FETCH_SILENCE_SECONDS", "timed out")])
def test_a_server_that_hangs_is_given_up_and_not_asked_again(server, stacks, tmp_path, monkeypatch, name, words):
    server.answer = lambda it: it.server.ended.wait()
    limit(monkeypatch, **{name: 0.05})
    assert words in stacks("--debuginfod", server.url).err and len(server.asked) <= 1 and kept(tmp_path) == []


@pytest.mark.parametrize("url", ["localhost:8002", "file:///srv", "http://me:secret@127.0.0.1"])
def test_what_is_no_plain_url_is_refused(stacks, url):
    result = stacks("--debuginfod", url)
    assert result.status and "takes a URL" in result.err and "secret" not in result.err
