"""`eegclf download`, against a server on loopback."""

import hashlib
import random
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from types import SimpleNamespace
from urllib.parse import unquote_plus

import pytest

from eegclf.datasets import _download, _transfer
from eegclf.datasets._download import plan_download

BIG = "chb02/chb02_16+.edf"
FILES = {
    "RECORDS": b"records",
    "chb01/chb01_01.edf": b"first patient",
    "chb02/chb02-summary.txt": b"summary",
    BIG: random.Random(0).randbytes(2_500_000),
}


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files`. Each GET of a file takes the next of its `server.faults`."""

    def do_HEAD(self):
        body = self.server.files.get(self.name)
        self.begin(404 if body is None else 200, len(body or b""))

    def do_GET(self):
        name = self.name
        fault = next(self.server.faults.get(name, iter(())), None)
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.gets.append((name, offset))
        self.server.times.append(time.time())
        if isinstance(fault, threading.Barrier):
            fault.wait(timeout=20)
        if isinstance(fault, dict):
            return self.begin(429, 0, fault)
        if name not in self.server.files or fault == "busy":
            return self.begin(503 if fault else 404, 0)
        offset = 0 if fault in ("no ranges", "no ranges, cut") else offset
        body = self.server.files[name][offset:]
        self.begin(206 if offset else 200, len(body))
        faulty = {"cut": body[: len(body) // 2], "corrupt": body[::-1], "trickle": body[:1000]}
        with suppress(ConnectionError):
            self.wfile.write((faulty | {"no ranges, cut": body[:1000]}).get(fault, body))

    @property
    def name(self):
        # As S3 does, it takes a bare plus sign for a space.
        return unquote_plus(self.path[1:]).removeprefix("chbmit/1.0.0/")

    def begin(self, status, length, headers=()):
        self.send_response(status)
        for header in {"Content-Length": str(length), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        sums = "".join(f"{hashlib.sha256(b).hexdigest()} {name}\n" for name, b in FILES.items())
        server.files = FILES | {"SHA256SUMS.txt": sums.encode()}
        server.faults, server.gets, server.times = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture(autouse=True)
def hosts(monkeypatch):
    """Two servers that take the place of the bucket and of physionet.org, in every test."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_transfer, "_FIRST_WAIT_S", 0)
    with serving() as bucket, serving() as site:
        monkeypatch.setattr(_download, "HOSTS", (bucket.url, site.url))
        yield bucket, site


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def download(eegclf, server, tmp_path):
    return lambda *flags: eegclf(
        "download", "chbmit", "--out", tmp_path, "--mirror", server.url, *flags
    )


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "SHA256" not in path.name)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_chosen_patients_arrive_with_the_size_licence_and_citation(download, tmp_path):
    outcome = download("--patient", "chb02")
    assert outcome.status == 0
    assert held(tmp_path) == {name: body for name, body in FILES.items() if "chb01" not in name}
    assert all(word in outcome.out for word in ("3 files, 2.5 MB", "Attribution", "Shoeb"))


def test_a_dry_run_writes_nothing(download, tmp_path):
    assert "4 files, 2.5 MB" in download("--dry-run").out
    assert not any(tmp_path.iterdir())


def test_repeating_fetches_only_what_is_missing_or_damaged(download, server, tmp_path):
    download("--patient", "chb02")
    (tmp_path / "RECORDS").write_bytes(b"damaged")
    server.gets.clear()
    assert download().status == 0
    assert {name for name, _ in server.gets} == {"SHA256SUMS.txt", "RECORDS", "chb01/chb01_01.edf"}
    assert held(tmp_path) == FILES


@pytest.mark.parametrize("faults", [["busy", "busy"], ["cut"], ["corrupt"], ["cut", "no ranges"]])
def test_a_passing_fault_is_retried(download, server, tmp_path, faults):
    server.faults = {BIG: iter(faults), "SHA256SUMS.txt": iter(["busy"])}
    assert download().status == 0
    assert held(tmp_path) == FILES


def test_an_interrupted_file_is_absent_and_then_continued(download, server, tmp_path):
    def interrupt(task, done, total):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        plan_download("chbmit", tmp_path, mirror=server.url).run(progress=interrupt)
    assert not (tmp_path / BIG).exists()
    assert download().status == 0
    assert max(offset for name, offset in server.gets if name == BIG) >= 900_000
    assert held(tmp_path) == FILES


def test_a_file_that_never_matches_its_checksum_is_not_kept(download, server, tmp_path):
    server.files[BIG] = b"something else"
    outcome = download()
    assert (outcome.status, "checksum" in outcome.err) == (1, True)
    assert held(tmp_path).keys() == FILES.keys() - {BIG}


def test_a_missing_file_is_named(download, server):
    del server.files[BIG]
    outcome = download()
    assert outcome.status == 1
    assert f"{BIG} could not be fetched: the server answered 404" in outcome.err


def test_an_unknown_patient_is_answered_with_the_known_ones(download):
    outcome = download("--patient", "chb03")
    assert (outcome.status, "chb01, chb02" in outcome.err) == (2, True)


@pytest.mark.parametrize("name", ["thesis.tex", "SHA256SUMS.txt"])
def test_a_folder_with_other_content_is_left_alone(download, tmp_path, name):
    content = f"{'0' * 64} PN00/PN00-1.edf\n"
    (tmp_path / name).write_text(content)
    assert download().status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


def test_hidden_files_do_not_make_a_folder_another_ones(download, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "HEAD").write_bytes(b"mine")
    assert download().status == 0
    assert held(tmp_path) == FILES | {".git/HEAD": b"mine"}


@pytest.mark.parametrize("listing", ["<html>Log in</html>", f"{'0' * 64} ../outside"])
def test_a_listing_that_is_not_of_the_databases_files_is_refused(download, server, listing):
    server.files["SHA256SUMS.txt"] = listing.encode()
    assert "not a list of checksums" in download().err


def test_a_download_that_cannot_fit_is_not_begun(download, monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    assert "has room for 1.0 MB" in download().err
    assert not held(tmp_path)


def test_the_second_host_is_left_alone_while_the_first_serves(eegclf, hosts, tmp_path):
    assert hosts[0].url in eegclf("download", "chbmit", "--out", tmp_path).out
    assert (held(tmp_path), hosts[1].gets) == (FILES, [])


@pytest.mark.parametrize("fault", ["missing", "corrupt", "busy", "no ranges, cut"])
def test_the_second_host_gives_what_the_first_does_not(eegclf, hosts, tmp_path, fault):
    bucket, site = hosts
    bucket.faults[BIG] = repeat(fault)
    if fault == "missing":
        del bucket.files[BIG], bucket.faults[BIG]
    assert eegclf("download", "chbmit", "--out", tmp_path).status == 0
    assert held(tmp_path) == FILES
    assert (BIG, 1000 if "cut" in fault else 0) in site.gets


def test_a_host_that_is_down_is_not_asked_for_each_file(eegclf, hosts, tmp_path):
    hosts[0].faults["SHA256SUMS.txt"] = repeat("busy")
    assert hosts[1].url in eegclf("download", "chbmit", "--out", tmp_path).out
    assert (held(tmp_path), hosts[0].gets) == (FILES, [("SHA256SUMS.txt", 0)] * 5)


def test_a_mirror_is_the_only_source(download, server, hosts):
    del server.files[BIG]
    assert (download().status, hosts[0].gets, hosts[1].gets) == (1, [], [])


def test_four_files_are_fetched_at_once(download, server, tmp_path):
    together = threading.Barrier(4)
    server.faults = {name: iter([together]) for name in FILES}
    assert (download().status, together.broken, held(tmp_path)) == (0, False, FILES)


def test_attempts_that_make_progress_are_not_counted(download, server, tmp_path):
    server.faults[BIG] = iter(["trickle", "busy"] * 12)
    assert (download().status, held(tmp_path)) == (0, FILES)
    assert (BIG, 12_000) in server.gets


def test_the_same_beginning_over_and_over_is_no_progress(download, server):
    server.faults[BIG] = repeat("no ranges, cut")
    assert download().status == 1
    assert sum(name == BIG for name, _ in server.gets) == 1 + 5


@pytest.mark.parametrize("as_date", [False, True])
def test_no_request_comes_before_retry_after(download, server, as_date):
    due = int(time.time()) + 2 if as_date else time.time() + 1
    server.faults[BIG] = iter([{"Retry-After": formatdate(due, usegmt=True) if as_date else "1"}])
    assert download().status == 0
    assert server.gets[-1][0] == BIG
    assert server.times[-1] >= due - 0.01


@pytest.mark.parametrize(("pause", "status"), [("soon", 0), ("3600", 1)])
def test_an_absurd_retry_after_is_not_waited_for(download, server, pause, status):
    server.faults[BIG] = iter([{"Retry-After": pause}])
    outcome = download()
    assert (outcome.status, "pause of 60 minutes" in outcome.err) == (status, bool(status))
