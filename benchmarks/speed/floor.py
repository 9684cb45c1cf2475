"""The least that any detector does: read the files, and decode them to pairs in µV."""

from pathlib import Path

from eegclf.recordings import open_recording

_PIECE_S = 300


def decode(*paths: str | Path) -> None:
    for recording in map(open_recording, paths):
        for start in range(0, int(recording.duration), _PIECE_S):
            recording.read(start, min(start + _PIECE_S, recording.duration))
