"""A running `eegclf review`."""

import json
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from threading import Thread
from unittest.mock import patch

import numpy as np
import pytest
import requests

from eegclf.cli import main


@dataclass
class Server:
    address: str
    process: subprocess.Popen | None = None

    def call(self, method, path, **arguments):
        with requests.Session() as session:
            session.trust_env = False  # No proxy stands between a test and its own server.
            return session.request(method, self.address + path, timeout=60, **arguments)

    def get(self, path):
        answer = self.call("GET", f"api/{path}")
        assert answer.ok, answer.text
        return answer.json() if "json" in answer.headers["content-type"] else answer.content

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def running(*arguments):
    command = [sys.executable, "-m", "eegclf", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def reviewing_in_a_process(*arguments):
    with running("review", *arguments, "--no-browser") as process:
        address = process.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:")
        yield Server(address, process)


@contextmanager
def reviewing(*arguments):
    """The command in this process, which spares its imports. Its server runs in a thread."""
    asked = []
    with (
        patch("sys.argv", ["eegclf", "review", *map(str, arguments), "--no-browser"]),
        patch("uvicorn.Server.run", lambda own, sockets: asked.extend([own, sockets[0].dup()])),
        redirect_stdout(StringIO()) as printed,
        pytest.raises(SystemExit, match=r"^0$"),
    ):
        main()
    server, listener = asked
    thread = Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield Server(printed.getvalue().strip())
    finally:
        server.should_exit = True
        thread.join()


def theta(seconds):
    """60 µV at 128 Hz. It wanders from 5 to 7 Hz, since the features remove a steady line."""
    times = np.arange(seconds * 128) / 128
    return 60 * np.sin(2 * np.pi * 6 * times + 7 * np.sin(2 * np.pi * times / 7))


def saved(folder, name):
    """A recording's entry in review.json, read without eegclf."""
    return json.loads((folder / "review.json").read_text())["recordings"][name]
