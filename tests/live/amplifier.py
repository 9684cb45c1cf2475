"""A real LSL outlet, and the live script against it. Prints what the script said, as JSON.

liblsl multicasts and binds every interface, so this runs only where loopback is the only one.
"""

import json
import signal
import socket
import subprocess
import sys

import numpy as np


def main(script, file):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    import pylsl

    signal.signal(signal.SIGINT, signal.default_int_handler)  # If ignored, that would be inherited.

    def outlet(name, source, unit, kind="float32"):
        info = pylsl.StreamInfo(name, "EEG", len(labels), float(sent["sfreq"]), kind, source)
        info.set_channel_labels(labels)
        info.set_channel_types(["ECG"] + ["EEG"] * (len(labels) - 1))
        info.set_channel_units(unit)
        return pylsl.StreamOutlet(info)

    def start(name):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, script, name], **pipes)

    sent = np.load(file)
    labels = sent["labels"].tolist()
    outlets = [outlet("amp", "bed-1", "millivolts"), outlet("amp", "bed-2", "uV", "int16")]
    followers = {name: start(name) for name in ("bed-1", "bed-2", "amp")}
    assert outlets[0].wait_for_consumers(120)
    stamps = sent["times"] + pylsl.local_clock()
    for rows in np.array_split(np.arange(len(stamps)), 100):
        outlets[0].push_chunk(sent["samples"][rows], stamps[rows].tolist())
    heard = ""
    while "no EEG is arriving" not in heard and (line := followers["bed-1"].stderr.readline()):
        heard += line
    followers["bed-1"].send_signal(signal.SIGINT)
    said = {name: [*one.communicate(), one.returncode] for name, one in followers.items()}
    said["bed-1"][1] += heard
    json.dump(said, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
