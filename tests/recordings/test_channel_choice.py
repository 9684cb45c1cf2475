"""No signal is taken for an electrode's where the file, or a table beside it, says otherwise."""

import re

import pytest

from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, open_recording
from tests.recordings.files import Trace, assert_holds, traces, write_edf, write_persyst


@pytest.mark.parametrize("channels", ["bipolar", "as-is"])
def test_two_signals_under_one_label_are_refused(edf, eeg, channels):
    write_edf(edf, [Trace("Cz", eeg["O1"]), *traces(eeg)])
    with pytest.raises(InputError, match="Cz#1=spare or Cz#2=spare"):
        open_recording(edf, ReadOptions(channels))


@pytest.mark.parametrize("rename", [{"Cz#1": "spare"}, {"cz#2": "Cz"}])
def test_a_number_chooses_between_two_signals_under_one_label(edf, eeg, rename):
    write_edf(edf, [Trace("Cz", eeg["O1"]), *traces(eeg)])
    assert_holds(open_recording(edf, ReadOptions(rename=rename)), eeg)


@pytest.mark.parametrize("gain", [0, 1], ids=["flat", "equal"])
def test_a_second_channel_that_adds_nothing_is_no_conflict(edf, eeg, gain):
    assert_holds(open_recording(write_edf(edf, [*traces(eeg), Trace("Cz", gain * eeg["Cz"])])), eeg)


@pytest.mark.parametrize(("others", "n_pairs"), [("EEG", 16), ("MISC", 18)])
def test_a_channel_typed_as_ecg_is_left_out_unless_none_is_typed_as_eeg(
    tmp_path, eeg, others, n_pairs
):
    rows = [f"{name}\t{'ECG' if name == 'Cz' else others}" for name in eeg]
    (tmp_path / "sub-1_channels.tsv").write_text("\n".join(["name\ttype", *rows]))
    assert len(open_recording(write_edf(tmp_path / "sub-1_eeg.edf", eeg)).pairs) == n_pairs


def test_a_persyst_layout_without_its_channel_map_says_how_to_add_one(tmp_path, eeg):
    write_persyst(path := tmp_path / "a.lay", eeg)
    path.write_text(re.sub(r"\[ChannelMap][^\[]*", "", path.read_text()))
    with pytest.raises(InputError, match=r"Add a section \[ChannelMap]"):
        open_recording(path)
