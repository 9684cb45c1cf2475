"""Writers of recordings, byte by byte where a library would refuse to write the flaw."""

import struct
from dataclasses import dataclass

import mne
import numpy as np

from eegclf.recordings import PAIRS

SFREQ = 128
ELECTRODES = (
    *("Fp1", "F7", "T7", "P7", "O1", "F3", "C3", "P3", "Fp2", "F4"),
    *("C4", "P4", "O2", "F8", "T8", "P8", "Fz", "Cz", "Pz"),
)


def make_eeg(seconds=30, sfreq=SFREQ, seed=0):
    """Each electrode's µV: noise, in the 0.1 µV steps that the writers store exactly."""
    noise = np.random.default_rng(seed).normal(0, 20, (len(ELECTRODES), round(seconds * sfreq)))
    return dict(zip(ELECTRODES, noise.round(1), strict=True))


def bipolar(eeg, pairs=PAIRS):
    return np.array([eeg[a] - eeg[b] for a, b in (pair.split("-") for pair in pairs)])


def read_all(recording):
    return np.hstack([recording.read(*segment) for segment in recording.segments])


def assert_holds(recording, eeg, atol=0.001):
    np.testing.assert_allclose(read_all(recording), bipolar(eeg, recording.pairs), atol=atol)


@dataclass
class Trace:
    """An EDF signal whose values are multiples of `step` units."""

    label: str
    values: np.ndarray
    unit: str | bytes = "uV"
    step: float = 0.1
    physical: tuple | None = None


def traces(eeg, label="{}", unit="uV", per_microvolt=1.0):
    return [
        Trace(label.format(name), values * per_microvolt, unit, 0.1 * per_microvolt)
        for name, values in eeg.items()
    ]


def stamp(seconds):
    return f"+{seconds}\x14\x14\0".encode()


def _field(value, width):
    text = value if isinstance(value, bytes) else str(value).encode("latin-1")
    assert len(text) <= width, text
    return text.ljust(width)


def _limit(value):
    return np.format_float_positional(value, precision=7, trim="-").replace("-0.", "-.")[:8]


def write_edf(path, signals, *, records=30, annotations=(), bdf=False, **fields):
    """`annotations` has, for each annotation channel, the bytes of each record."""
    signals = traces(signals) if isinstance(signals, dict) else signals
    width = 3 if bdf else 2
    rows, columns = [], []
    for s in signals:
        digital = np.rint(s.values / s.step).astype("<i4")
        assert np.abs(digital).max() <= 32000
        limits = s.physical or (_limit(-32000 * s.step), _limit(32000 * s.step))
        rows.append((s.label, "", s.unit, *limits, -32000, 32000, "", len(digital) // records, ""))
        columns.append(digital.view("u1").reshape(-1, 4)[:, :width].reshape(records, -1))
    for blocks in annotations:
        label = "BDF Annotations" if bdf else "EDF Annotations"
        rows.append((label, "", "", -1, 1, -32768, 32767, "", 120 // width, ""))
        data = b"".join(block.ljust(120, b"\0") for block in blocks)
        columns.append(np.frombuffer(data, "u1").reshape(records, 120))
    main = {
        "version": (b"\xffBIOSEMI" if bdf else "0", 8),
        "patient": ("X X X X", 80),
        "recording": ("", 80),
        "date": ("14.03.21", 8),
        "time": ("10.11.12", 8),
        "header_bytes": (256 * (len(rows) + 1), 8),
        "reserved": ("EDF+C" if annotations else "", 44),
        "declared": (records, 8),
        "duration": (1, 8),
        "n_signals": (len(rows), 4),
    }
    assert set(fields) <= set(main)
    header = [_field(fields.get(name, value), size) for name, (value, size) in main.items()]
    for index, size in enumerate((16, 80, 8, 8, 8, 8, 8, 80, 8, 32)):
        header += [_field(row[index], size) for row in rows]
    path.write_bytes(b"".join(header) + np.hstack(columns).tobytes())
    return path


def write_edf_with_gap(path, eeg, **options):
    """30 s of signal, recorded from 0 to 15 s and from 100 to 115 s."""
    stamps = [stamp(second) for second in (*range(15), *range(100, 115))]
    return write_edf(path, eeg, annotations=[stamps], **{"reserved": "EDF+D", **options})


def make_raw(eeg, annotations=(), sfreq=SFREQ):
    info = mne.create_info(list(eeg), sfreq, "eeg")
    raw = mne.io.RawArray(np.array(list(eeg.values())) * 1e-6, info, verbose="error")
    for onset, duration, text in annotations:
        raw.annotations.append(onset, duration, text)
    return raw


def export(path, raw):
    """Write with MNE and the libraries that it exports through."""
    if ".fif" in path.suffixes:
        raw.save(path, verbose="error")
    else:
        mne.export.export_raw(path, raw, verbose="error")
    return path


def _multiplexed(eeg, dtype, step=0.1):
    return np.rint(np.array(list(eeg.values())).T / step).astype(dtype).tobytes()


def write_brainvision(path, eeg, *, markers=(), common="", binary="", channel="{},,0.1,µV"):
    channels = "\n".join(f"Ch{n}={channel.format(name)}" for n, name in enumerate(eeg, 1))
    path.write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\n{common}\n"
        f"DataFile={path.stem}.eeg\nMarkerFile={path.stem}.vmrk\nDataFormat=BINARY\n"
        f"DataOrientation=MULTIPLEXED\nNumberOfChannels={len(eeg)}\nSamplingInterval=7812.5\n"
        f"[Binary Infos]\n{binary}\nBinaryFormat=INT_16\n[Channel Infos]\n{channels}\n",
        encoding="latin-1",
    )
    lines = "\n".join(f"Mk{number}={marker}" for number, marker in enumerate(markers, 1))
    path.with_suffix(".vmrk").write_text(
        f"Brain Vision Data Exchange Marker File, Version 1.0\n[Marker Infos]\n{lines}\n",
        encoding="latin-1",
    )
    path.with_suffix(".eeg").write_bytes(_multiplexed(eeg, "<i2"))
    return path


def write_persyst(path, eeg, *, sections="", data_type=0):
    channels = "\n".join(f"{name}-Ref={number}" for number, name in enumerate(eeg, 1))
    path.write_text(
        f"[FileInfo]\nFile={path.stem}.dat\nFileType=Interleaved\nSamplingRate={SFREQ}\n"
        f"HeaderLength=0\nCalibration=0.1\nWaveformCount={len(eeg)}\nDataType={data_type}\n"
        f"[ChannelMap]\n{channels}\n{sections}\n",
        encoding="latin-1",
    )
    path.with_suffix(".dat").write_bytes(_multiplexed(eeg, "<i4" if data_type else "<i2"))
    return path


def write_nicolet(path, eeg):
    path.with_suffix(".head").write_text(
        f"start_ts=2021-03-14 10:11:12.000\nnum_samples={len(eeg['Cz'])}\nsample_freq={SFREQ}\n"
        f"conversion_factor=0.1\nnum_channels={len(eeg)}\nelec_names=[{','.join(eeg)}]\n"
        "pat_id=1\nadm_id=2\nrec_id=3\n"
    )
    path.write_bytes(_multiplexed(eeg, "<i2"))
    return path


def write_nihon_kohden(path, eeg, *, blocks=(30,), log=()):
    """`blocks` are seconds; `log` has (seconds, text). Codes do not follow the default names."""
    device = b"EEG-1100A V01.00"
    data = bytearray(0x17FE)
    data[:16] = data[0x81:0x91] = device
    data[0x91] = 1
    struct.pack_into("<I", data, 0x92, 0x400)
    data[0x400 + 17] = len(blocks)
    # Offset binary, with a marker channel after the electrodes.
    signal = np.array([*eeg.values(), np.zeros(len(eeg["Fp1"]))]).T
    samples = (np.rint(signal * 10.24) + 0x8000).astype("<u2")
    for index, part in enumerate(np.split(samples, np.cumsum(blocks)[:-1] * SFREQ)):
        struct.pack_into("<I", data, 0x400 + 18 + 20 * index, len(data))
        header = bytearray(0x27 + 10 * len(eeg))
        header[0], header[0x26] = 1, len(eeg)
        struct.pack_into("<HI", header, 0x1A, SFREQ, 10 * blocks[index])
        header[0x27::10] = range(len(eeg))
        data += header + part.tobytes()
    path.write_bytes(data)
    names = "".join(f"{code:04}={name}\n" for code, name in enumerate(eeg))
    path.with_suffix(".21E").write_text(f"[ELECTRODE]\n{names}")
    if log:
        events = bytearray(0x414)
        events[:16] = events[0x401:0x411] = device
        events[0x91], events[0x412] = 1, len(log)
        struct.pack_into("<I", events, 0x92, 0x400)
        for seconds, text in log:
            events += (text.ljust(20, b"\0") + b"0000%02d" % seconds).ljust(45, b"\0")
        path.with_suffix(".LOG").write_bytes(events)
    return path


def _exporter(name):
    return lambda folder, eeg: export(folder / name, make_raw(eeg))


# Each writes into a folder, and returns the file that stands for the recording.
WRITERS = {
    "edf": _exporter("a.edf"),
    "bdf": _exporter("a.bdf"),
    "fif": _exporter("a_raw.fif"),
    "fif.gz": _exporter("a_raw.fif.gz"),
    "brainvision": _exporter("a.vhdr"),
    "eeglab": _exporter("a.set"),
    "persyst": lambda folder, eeg: write_persyst(folder / "a.lay", eeg),
    "nicolet": lambda folder, eeg: write_nicolet(folder / "a.data", eeg),
    "nihon-kohden": lambda folder, eeg: write_nihon_kohden(folder / "a.EEG", eeg),
}
