"""Damaged files give a recording that can be read, or an input error; never anything else."""

import os
import random

import pytest

from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, check_signal, find_recordings, open_recording
from tests.recordings.files import (
    WRITERS,
    make_eeg,
    stamp,
    write_brainvision,
    write_edf,
    write_persyst,
)

ROUNDS = int(os.environ.get("EEGCLF_FUZZ_ROUNDS", "40"))
TOKENS = [
    *(b"-1", b"0", b"99999999", b"1e308", b"1e-99", b"nan", b"inf", b"-", b"+", b".", b",", b"="),
    *(b" ", b"\0", b"\x14", b"\x15", b"\n", b"[", b"\xff\xff\xff\x7f", b"\xb2", b"../"),
]


def damage(data, span, rng):
    """Overwrite, insert or cut somewhere in the first `span` bytes, mostly at a digit."""
    span = min(span, len(data))
    digits = [index for index in range(span) if data[index] in b"0123456789"]
    for _ in range(rng.randint(1, 3)):
        at = rng.choice(digits) if digits and rng.random() < 0.6 else rng.randrange(span)
        token = rng.choice([*TOKENS, rng.randbytes(3)])
        resume = rng.choices([at + len(token), at, len(data)], [12, 2, 1])[0]
        data = data[:at] + token + data[resume:]
    return data


def write_annotated_edf(folder, eeg):
    blocks = [stamp(0) + b"+1\x152\x14sz\x14\0", stamp(10)]
    return write_edf(folder / "a.edf", eeg, records=2, annotations=[blocks], reserved="EDF+D")


def write_marked_brainvision(folder, eeg):
    markers = [
        "New Segment,,1,1,0,20210314101112000000",
        "New Segment,,99,1,0",
        "Comment,sz,9,50,0",
    ]
    return write_brainvision(folder / "a.vhdr", eeg, markers=markers, common="DataPoints=256")


def write_commented_persyst(folder, eeg):
    sections = (
        "[Patient]\nTestDate=03/14/2021\nTestTime=10:11:12\n"
        "[SampleTimes]\n0=100\n128=200\n[Comments]\n1,0.5,0,100,sz"
    )
    return write_persyst(folder / "a.lay", eeg, sections=sections)


@pytest.mark.parametrize(
    ("write", "suffix", "span"),
    [
        (write_annotated_edf, ".edf", 256),
        (write_annotated_edf, ".edf", 256 * 21),
        (write_marked_brainvision, ".vhdr", 400),
        (write_marked_brainvision, ".vmrk", 400),
        (write_commented_persyst, ".lay", 1000),
        (WRITERS["nicolet"], ".head", 1000),
        (WRITERS["nihon-kohden"], ".EEG", 0x1900),
        (WRITERS["nihon-kohden"], ".21E", 1000),
        (WRITERS["fif"], ".fif", 3000),
    ],
)
def test_a_damaged_header_gives_a_recording_or_a_clear_error(tmp_path, write, suffix, span):
    path = write(tmp_path, make_eeg(2))
    target = path.with_suffix(suffix)
    intact = target.read_bytes()
    rng = random.Random(0)
    for _ in range(ROUNDS):
        target.write_bytes(damage(intact, span, rng))
        assert path in find_recordings(tmp_path)
        assert_readable_or_refused(path, ReadOptions(rng.choice(["bipolar", "as-is"])))


def test_damaged_annotations_give_a_recording_or_a_clear_error(tmp_path):
    eeg, rng = make_eeg(2), random.Random(0)
    for _ in range(ROUNDS):
        blocks = [damage(stamp(second) + b"+1.5\x152\x14sz\x14\0", 20, rng) for second in (0, 10)]
        path = write_edf(tmp_path / "a.edf", eeg, records=2, annotations=[blocks])
        assert_readable_or_refused(path, ReadOptions())


def test_any_bytes_parse_to_annotations_with_finite_times(tmp_path):
    rng, records = random.Random(0), 50 * ROUNDS
    stamps = [stamp(second) for second in range(records)]
    noise = [b"".join(rng.choices([*TOKENS, b"\x14", b"+1"], k=12)) for _ in range(records)]
    eeg = {"Cz": make_eeg(records, sfreq=32)["Cz"]}
    path = write_edf(tmp_path / "a.edf", eeg, records=records, annotations=[stamps, noise])
    annotations = open_recording(path, ReadOptions("as-is")).annotations
    assert annotations
    assert all(abs(a.onset) < 1e200 and 0 <= a.duration < 1e200 for a in annotations)


def assert_readable_or_refused(path, options):
    message = path.name
    try:
        recording = open_recording(path, options)
        quality = check_signal(recording)
    except InputError as error:
        message = str(error)
    else:
        edges = [edge for segment in recording.segments for edge in segment]
        assert edges == sorted(edges)
        assert len(quality.sd_uv) == len(recording.pairs)
    assert path.name in message
