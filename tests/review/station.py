"""A running `eegclf review`."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import requests


@dataclass
class Server:
    process: subprocess.Popen
    address: str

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
def reviewing(*arguments):
    with running("review", *arguments, "--no-browser") as process:
        address = process.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:")
        yield Server(process, address)


def saved(folder, name):
    """A recording's entry in review.json, read without eegclf."""
    return json.loads((folder / "review.json").read_text())["recordings"][name]
