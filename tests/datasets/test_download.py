"""`eegclf download`, against a server on loopback."""

import hashlib
import random
import shutil
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from types import SimpleNamespace
from urllib.parse import unquote_plus

import pytest

from eegclf.datasets import _download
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
        self.server.gets.append(name)
        if isinstance(fault, threading.Barrier):
            fault.wait(timeout=20)
        if name not in self.server.files or fault == "busy":
            return self.begin(503 if fault else 404, 0)
        body = self.server.files[name]
        self.begin(200, len(body))
        faulty = {"cut": body[: len(body) // 2], "corrupt": body[::-1]}
        with suppress(ConnectionError):
            self.wfile.write(faulty.get(fault, body))

    @property
    def name(self):
        # As S3 does, it takes a bare plus sign for a space.
        return unquote_plus(self.path[1:]).removeprefix("chbmit/1.0.0/")

    def begin(self, status, length):
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        sums = "".join(f"{hashlib.sha256(b).hexdigest()} {name}\n" for name, b in FILES.items())
        server.files = FILES | {"SHA256SUMS.txt": sums.encode()}
        server.faults, server.gets = {}, []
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
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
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
    assert set(server.gets) == {"SHA256SUMS.txt", "RECORDS", "chb01/chb01_01.edf"}
    kept = tmp_path / "RECORDS.kept-1"
    assert kept.read_bytes() == b"damaged"
    kept.unlink()
    assert held(tmp_path) == FILES


@pytest.mark.parametrize("faults", [["busy", "busy"], ["cut"], ["corrupt"]])
def test_a_passing_fault_is_retried(download, server, tmp_path, faults):
    server.faults = {BIG: iter(faults), "SHA256SUMS.txt": iter(["busy"])}
    assert download().status == 0
    assert held(tmp_path) == FILES


def test_a_file_that_breaks_off_is_absent_and_alone_is_fetched_again(download, server, tmp_path):
    server.faults[BIG] = repeat("cut")
    outcome = download()
    assert (outcome.status, "the connection failed" in outcome.err) == (1, True)
    assert not (tmp_path / BIG).exists()
    kept = held(tmp_path)
    server.faults.clear()
    server.gets.clear()
    assert download().status == 0
    assert (held(tmp_path), kept.keys() & server.gets) == (FILES, set())


def test_what_a_killed_download_left_is_removed(download, tmp_path):
    (tmp_path / ".download.partial").mkdir()
    (tmp_path / ".download.partial" / "tmp1").write_bytes(b"half")
    assert (download().status, held(tmp_path)) == (0, FILES)


def test_files_get_the_permissions_of_any_new_file(download, tmp_path):
    download()
    (tmp_path / "new").touch()
    assert (tmp_path / BIG).stat().st_mode == (tmp_path / "new").stat().st_mode


def test_progress_rises_to_the_whole_size(server, tmp_path):
    shown = []
    plan = plan_download("chbmit", tmp_path, mirror=server.url)
    plan.run(progress=lambda task, done, total: shown.append((done, total)))
    assert (shown[0], shown[-2:]) == ((0, 3), [(2, 3), (3, 3)])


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


@pytest.mark.parametrize("fault", ["missing", "corrupt", "busy", "cut"])
def test_the_second_host_gives_what_the_first_does_not(eegclf, hosts, tmp_path, fault):
    bucket, site = hosts
    bucket.faults[BIG] = repeat(fault)
    if fault == "missing":
        del bucket.files[BIG], bucket.faults[BIG]
    assert eegclf("download", "chbmit", "--out", tmp_path).status == 0
    assert held(tmp_path) == FILES
    assert site.gets == [BIG]


def test_a_host_that_is_down_is_not_asked_for_each_file(eegclf, hosts, tmp_path):
    hosts[0].faults["SHA256SUMS.txt"] = repeat("busy")
    assert hosts[1].url in eegclf("download", "chbmit", "--out", tmp_path).out
    assert (held(tmp_path), hosts[0].gets) == (FILES, ["SHA256SUMS.txt"] * 4)


def test_a_mirror_is_the_only_source(download, server, hosts):
    del server.files[BIG]
    assert (download().status, hosts[0].gets, hosts[1].gets) == (1, [], [])


def test_four_files_are_fetched_at_once(download, server, tmp_path):
    together = threading.Barrier(4)
    server.faults = {name: iter([together]) for name in FILES}
    assert (download().status, together.broken, held(tmp_path)) == (0, False, FILES)
