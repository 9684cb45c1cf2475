"""What particular amplifiers, recorders and exporters write."""

import struct

import edfio
import mne
import numpy as np
import pytest
from scipy.io import loadmat, savemat

from eegclf.errors import InputError
from eegclf.recordings import PAIRS, ReadOptions, check_signal, find_recordings, open_recording
from tests.recordings.files import (
    SFREQ,
    assert_holds,
    bipolar,
    export,
    make_raw,
    stamp,
    write_brainvision,
    write_edf,
    write_nihon_kohden,
    write_persyst,
)


def write_bdf(path, eeg, unit, per_microvolt, limit):
    """24 bits over ±`limit` µV."""
    span = (-limit * per_microvolt, limit * per_microvolt)
    signals = [
        edfio.BdfSignal(
            values * per_microvolt, SFREQ, label=name, physical_dimension=unit, physical_range=span
        )
        for name, values in eeg.items()
    ]
    edfio.Bdf(signals).write(path)
    return path


def scaled(eeg, gain):
    return {name: values * gain for name, values in eeg.items()}


class TestWideRange:
    @pytest.mark.parametrize("limit", [24_000, 187_500, 262_144, 4_500_000])
    @pytest.mark.parametrize(
        ("unit", "per_microvolt", "gain"), [("uV", 1, 0.02), ("uV", 1, 250), ("mV", 1e-3, 0.02)]
    )
    def test_its_unit_is_believed(self, tmp_path, eeg, limit, unit, per_microvolt, gain):
        eeg = scaled(eeg, gain)
        recording = open_recording(write_bdf(tmp_path / "a.bdf", eeg, unit, per_microvolt, limit))
        assert recording.notes == ()
        assert_holds(recording, eeg, atol=limit / 2**22)

    def test_microvolts_labelled_mv_in_24_bits_are_still_recognised(self, tmp_path, eeg):
        recording = open_recording(write_bdf(tmp_path / "a.bdf", eeg, "mV", 1, 500))
        assert "read as uV" in recording.notes[0]
        assert_holds(recording, eeg)

    def test_quiet_32_bit_integers_are_believed(self, tmp_path, eeg):
        quiet = {name: (values / 100).round(1) for name, values in eeg.items()}
        assert_holds(open_recording(write_persyst(tmp_path / "a.lay", quiet, data_type=7)), quiet)

    def test_quiet_floats_with_a_converter_s_resolution_are_believed(self, tmp_path, eeg):
        quiet, options = scaled(eeg, 0.01), {"binary": "BinaryFormat=IEEE_FLOAT_32"}
        path = write_brainvision(tmp_path / "a.vhdr", quiet, channel="{},,0.0488281", **options)
        (np.array([*quiet.values()]).T / 0.0488281).astype("<f4").tofile(tmp_path / "a.eeg")
        assert_holds(open_recording(path), quiet)


def against(eeg, reference):
    return {name: values - eeg[reference] for name, values in eeg.items() if name != reference}


def in_channel_infos(folder, eeg, name):
    return write_brainvision(folder / "a.vhdr", eeg, channel=f"{{}},{name},0.1,µV")


def in_comment(folder, eeg, name):
    path = write_brainvision(folder / "a.vhdr", eeg)
    path.write_bytes(path.read_bytes() + f"[Comment]\nReference Channel Name = {name}\n".encode())
    return path


def in_eeglab(folder, eeg, name, own=None):
    path = export(folder / "a.set", make_raw(eeg))
    fields = {key: value for key, value in loadmat(path).items() if not key.startswith("__")}
    rows = [(label, own or "") for label in eeg]
    locations = np.array(rows, dtype=[("labels", object), ("ref", object)])
    savemat(path, fields | {"ref": name, "chanlocs": locations})
    return path


def in_chanlocs(folder, eeg, name):
    return in_eeglab(folder, eeg, "common", name)


def in_21e(folder, eeg, name):
    path = write_nihon_kohden(folder / "a.EEG", eeg)
    with path.with_suffix(".21E").open("a") as file:
        file.write(f"[SYSTEM_SETUP]\nSystemReference={name}\n")
    return path


def in_persyst_labels(folder, eeg, name):
    return write_persyst(folder / "a.lay", {f"{key}-{name}": value for key, value in eeg.items()})


@pytest.mark.parametrize(
    "write", [in_channel_infos, in_comment, in_eeglab, in_chanlocs, in_21e, in_persyst_labels]
)
class TestNamedReference:
    @pytest.mark.parametrize(("electrode", "name"), [("Cz", "Cz"), ("T7", "T3")])
    def test_a_scalp_electrode_gives_its_pairs(self, tmp_path, eeg, write, electrode, name):
        recording = open_recording(write(tmp_path, against(eeg, electrode), name))
        assert (recording.pairs, recording.notes) == (PAIRS, ())
        assert_holds(recording, eeg, atol=0.1)
        np.testing.assert_allclose(check_signal(recording).sd_uv, 20 * 2**0.5, rtol=0.1)

    @pytest.mark.parametrize("name", ["FCz", "Cz A1", "average"])
    def test_any_other_gives_none(self, tmp_path, eeg, write, name):
        assert open_recording(write(tmp_path, against(eeg, "Cz"), name)).pairs == PAIRS[:16]


def test_a_stored_electrode_wins_over_a_header_that_calls_it_the_reference(tmp_path, eeg):
    assert_holds(open_recording(in_comment(tmp_path, eeg, "Cz")), eeg)


def test_eeglab_s_average_wins_over_the_channels_earlier_reference(tmp_path, eeg):
    path = in_eeglab(tmp_path, against(eeg, "Cz"), "average", "Cz")
    assert open_recording(path).pairs == PAIRS[:16]


def test_the_reference_is_renamed_like_a_channel_and_is_none_itself(tmp_path, eeg):
    path = in_channel_infos(tmp_path, against(eeg, "Cz"), "E129")
    assert open_recording(path, ReadOptions(rename={"E129": "Cz"})).pairs == PAIRS
    assert open_recording(path, ReadOptions("as-is")).pairs == tuple(against(eeg, "Cz"))


@pytest.mark.parametrize("label", ["{}", "EEG {}", "{}-0"])
def test_pairs_to_which_persyst_adds_ref_are_pairs(tmp_path, eeg, label):
    pairs = dict(zip(map(label.format, PAIRS), bipolar(eeg), strict=True))
    recording = open_recording(write_persyst(tmp_path / "a.lay", pairs))
    assert recording.pairs == PAIRS
    assert_holds(recording, eeg)


def test_a_v_amp_recording_is_one_recording_with_the_samples_that_mne_reads(tmp_path, eeg):
    written = write_brainvision(tmp_path / "a.vhdr", eeg, markers=["Comment,seizure,129,256,0"])
    header = tmp_path / "a.ahdr"
    header.write_bytes(written.read_bytes().replace(b".vmrk", b".amrk").replace(b"\xb5V", b"uV"))
    written.unlink()
    (tmp_path / "a.vmrk").rename(tmp_path / "a.amrk")
    columns = np.array([*eeg.values(), np.full(30 * SFREQ, 99)]).T
    np.rint(columns * 10).astype("<i2").tofile(tmp_path / "a.eeg")
    raw = mne.io.read_raw_brainvision(header, verbose="error")
    np.testing.assert_allclose(raw.get_data() * 1e6, [*eeg.values()], atol=0.001)
    assert find_recordings(tmp_path) == [header]
    for suffix in (".ahdr", ".amrk", ".eeg"):
        recording = open_recording(header.with_suffix(suffix))
        assert_holds(recording, eeg)
        assert [(a.onset, a.duration, a.text) for a in recording.annotations] == [(1, 2, "seizure")]


class TestEeg1200A:
    @staticmethod
    def write(folder, eeg, extended_block=0, unlisted=0):
        path = write_nihon_kohden(folder / "a.EEG", eeg)
        content = bytearray(path.read_bytes().replace(b"EEG-1100A", b"EEG-1200A"))
        struct.pack_into("<I", content, 0x3EE, extended_block)
        path.write_bytes(content + bytes(unlisted))
        return path

    @pytest.mark.parametrize("layout", [{"extended_block": 0x27CF}, {"unlisted": 10**5}])
    def test_the_extended_layout_is_refused_by_name(self, tmp_path, eeg, layout):
        with pytest.raises(InputError, match=r"a\.EEG: .*EEG-1200A.*EDF"):
            open_recording(self.write(tmp_path, eeg, **layout))

    def test_the_ordinary_layout_is_read(self, tmp_path, eeg):
        assert_holds(open_recording(self.write(tmp_path, eeg)), eeg, atol=0.1)


@pytest.mark.parametrize("name", ["a.edf", "a.bdf", "a.vhdr", "a.set", "a_raw.fif"])
def test_filler_is_a_gap_in_every_format_that_mne_exports(tmp_path, eeg, name):
    recording = open_recording(export(tmp_path / name, make_raw(eeg, [(12, 6, "BAD_ACQ_SKIP")])))
    assert (recording.segments, recording.annotations) == (((0, 12), (18, 30)), ())
    np.testing.assert_allclose(recording.read(18, 30), bipolar(eeg)[:, 18 * SFREQ :], atol=0.01)


def test_filler_after_a_gap_counts_in_the_recording_s_own_times(edf, eeg):
    stamps = [stamp(second) for second in (*range(15), *range(100, 115))]
    stamps[0] += b"+105\x155\x14BAD_ACQ_SKIP\x14\0"
    recording = open_recording(write_edf(edf, eeg, annotations=[stamps], reserved="EDF+D"))
    assert recording.segments == ((0, 15), (100, 105), (110, 115))
    np.testing.assert_allclose(recording.read(110, 115), bipolar(eeg)[:, 25 * SFREQ :], atol=0.001)
