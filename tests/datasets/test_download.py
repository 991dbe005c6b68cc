import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sfumato.datasets import download
from sfumato.errors import InputError

CONTENT = b"1 2 3\n" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        behaviour = self.server.script.pop(0) if self.server.script else "good"
        self.send_response(404 if behaviour == "missing" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write({"cut": CONTENT[:100], "wrong": CONTENT[::-1]}.get(behaviour, CONTENT))

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def no_mirror_or_waits(monkeypatch):
    monkeypatch.delenv(download.MIRROR_VARIABLE, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.script = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def fetch(base, workdir):
    return download.fetch("set/data.txt", f"{base}/original", SHA256, workdir)


def files(workdir):
    return [path.name for path in workdir.rglob("*") if path.is_file() and path.name != ".lock"]


def test_a_file_is_downloaded_once(server, tmp_path):
    assert fetch(server.url, tmp_path) == fetch(server.url, tmp_path) == tmp_path / "datasets/set/data.txt"
    assert fetch(server.url, tmp_path).read_bytes() == CONTENT
    assert server.paths == ["/original"]


def test_passing_faults_are_retried(server, tmp_path):
    server.script = ["cut", "wrong"]
    assert fetch(server.url, tmp_path).read_bytes() == CONTENT


@pytest.mark.parametrize(("fault", "cause"), [("missing", "404"), ("cut", "was cut"), ("wrong", "checksum")])
def test_a_lasting_fault_is_named_and_leaves_no_file(server, tmp_path, fault, cause):
    server.script = [fault] * 3
    with pytest.raises(InputError, match=cause):
        fetch(server.url, tmp_path)
    assert files(tmp_path) == []


def test_no_network_gives_one_line_with_the_remedy(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # ours, and not listening
        with pytest.raises(InputError, match=r"no connection.*SFUMATO_DATA_MIRROR") as caught:
            fetch(f"http://127.0.0.1:{deaf.getsockname()[1]}", tmp_path)
    assert "\n" not in str(caught.value)
    assert files(tmp_path) == []


def test_a_damaged_download_is_named_and_redone(server, tmp_path, caplog):
    caplog.set_level("INFO")
    path = fetch(server.url, tmp_path)
    path.write_bytes(CONTENT[:-1])
    assert fetch(server.url, tmp_path).read_bytes() == CONTENT
    assert f"{path} is damaged" in caplog.text
    assert files(tmp_path) == ["data.txt"]


def test_a_mirror_may_be_a_url(server, tmp_path, monkeypatch):
    monkeypatch.setenv(download.MIRROR_VARIABLE, f"{server.url}/mirror/")
    fetch(server.url, tmp_path)
    assert server.paths == ["/mirror/set/data.txt"]


def test_a_mirror_folder_passes_the_same_checksum(server, tmp_path, monkeypatch):
    source = tmp_path / "mirror/set/data.txt"
    source.parent.mkdir(parents=True)
    monkeypatch.setenv(download.MIRROR_VARIABLE, str(tmp_path / "mirror"))
    with pytest.raises(InputError, match="no such file"):
        fetch(server.url, tmp_path)
    source.write_bytes(b"other")
    with pytest.raises(InputError, match="checksum"):
        fetch(server.url, tmp_path)
    source.write_bytes(CONTENT)
    assert fetch(server.url, tmp_path).read_bytes() == CONTENT
    assert server.paths == []
