import numpy as np
import pytest

from eegclf.errors import InputError
from eegclf.recordings import PAIRS, ReadOptions, open_recording
from tests.recordings.files import (
    Trace,
    assert_holds,
    bipolar,
    make_raw,
    read_all,
    traces,
    write_edf,
)

OLD = {"T7": "T3", "T8": "T4", "P7": "T5", "P8": "T6"}


def relabelled(eeg, names):
    return {names.get(name, name): values for name, values in eeg.items()}


def stored_pairs(eeg, pairs):
    return [Trace(p.upper(), v) for p, v in zip(pairs, bipolar(eeg, pairs), strict=True)]


def assert_all_pairs(recording, eeg):
    assert (recording.pairs, recording.notes) == (PAIRS, ())
    assert_holds(recording, eeg)


@pytest.mark.parametrize(
    "label",
    [
        "EEG {}-REF",
        "EEG {}-LE",
        "{}-Avg",
        "{}-CS2",
        "{}..",
        "EEG_{}",
        "{}:G2",
        "{}-A1+A2",
        "{} (Ref)",
    ],
)
@pytest.mark.parametrize("names", [{}, OLD | {"O1": "01", "O2": "02"}])
def test_electrode_names_are_recognised_in_any_dress(edf, eeg, label, names):
    signals = traces({k.upper(): v for k, v in relabelled(eeg, names).items()}, label)
    assert_all_pairs(open_recording(write_edf(edf, signals[::-1])), eeg)


def test_stored_pairs_are_used_flipped_if_reversed_and_first_if_twice(edf, eeg):
    pairs = ["F7-Fp1", *PAIRS[1:]]
    decoy = eeg["Cz"]
    signals = [
        *(Trace("-", decoy, unit=""), Trace(".", decoy), Trace("P7-T7", decoy)),
        *stored_pairs(eeg, pairs),
        *(Trace("T8-P8", decoy), Trace("-", decoy)),
    ]
    assert_all_pairs(open_recording(write_edf(edf, signals)), eeg)


def test_duplicates_that_mne_has_numbered_give_the_first(eeg):
    stored = dict(zip(PAIRS, bipolar(eeg), strict=True))
    raw = make_raw(relabelled(stored, {"T8-P8": "T8-P8-0"}) | {"T8-P8-1": eeg["Cz"]})
    assert_all_pairs(open_recording(raw), eeg)


def test_stored_pairs_and_electrodes_mix_in_one_file(edf, eeg):
    midline = {name: eeg[name] for name in ("Fz", "Cz", "Pz")}
    signals = stored_pairs(eeg, PAIRS[:16]) + traces(midline, "{}-Ref")
    assert_all_pairs(open_recording(write_edf(edf, signals)), eeg)


def test_an_electrode_of_the_montage_can_be_the_reference(edf, eeg):
    against_cz = {name: values - eeg["Cz"] for name, values in eeg.items() if name != "Cz"}
    assert_all_pairs(open_recording(write_edf(edf, traces(against_cz, "{}-Cz"))), eeg)


def test_electrodes_with_different_references_are_not_subtracted(edf, eeg):
    ears = {"A1": eeg["Cz"][::-1], "A2": eeg["Pz"][::-1]}
    signals = []
    for name, values in eeg.items():
        ear = "A1" if name[-1] in "137" or name == "Fz" else "A2"
        signals.append(Trace(f"{name}-{ear}", values - ears[ear]))
    recording = open_recording(write_edf(edf, signals))
    assert set(PAIRS) - set(recording.pairs) == {"Fz-Cz"}
    assert "no common reference for Fz-Cz" in recording.notes[0]
    assert_holds(recording, eeg)


def test_a_real_o1_wins_over_a_channel_numbered_01(edf, eeg):
    assert_all_pairs(open_recording(write_edf(edf, {"01": eeg["Cz"]} | eeg)), eeg)


def test_twelve_pairs_are_read_with_a_note_and_eleven_refused(edf, eeg):
    recording = open_recording(write_edf(edf, stored_pairs(eeg, PAIRS[:12])))
    assert recording.pairs == PAIRS[:12]
    assert "Fp2-F8" in recording.notes[0]
    with pytest.raises(InputError, match="cannot give Cz-Pz"):
        recording.read(0, 1, pairs=["Fp1-F7", "Cz-Pz"])
    with pytest.raises(InputError, match=r"11 of the 18.*`rename=`.*`channels=.as-is.`"):
        open_recording(write_edf(edf, stored_pairs(eeg, PAIRS[:11])))


@pytest.mark.parametrize(("letters", "contacts"), [("ABCDEFGH", 32), ("CFOPT", 8)])
def test_grid_contacts_are_not_taken_for_scalp_positions(eeg, letters, contacts):
    grid = {f"{letter}{n + 1}": eeg["Cz"] for letter in letters for n in range(contacts)}
    with pytest.raises(InputError, match="too few pairs"):
        open_recording(make_raw(grid))


def test_renamed_contacts_win_over_contacts_that_had_the_name(eeg):
    rename = {f"D{number}": name for number, name in enumerate(eeg, 1)}
    grid = {f"C{n}": eeg["Cz"] for n in range(1, 9)} | {k: eeg[v] for k, v in rename.items()}
    assert_all_pairs(open_recording(make_raw(grid), ReadOptions(rename=rename)), eeg)


@pytest.mark.parametrize(
    "rename", [{"x1": "Fp1", "Absent": "Cz"}, {"EEG X1-LE": "Fp1-LE"}, {"eeg x1-le": "Fp1-LE"}]
)
def test_renaming_takes_a_label_or_the_electrode_in_it(edf, eeg, rename):
    write_edf(edf, traces(relabelled(eeg, {"Fp1": "X1"}), "EEG {}-LE"))
    assert_all_pairs(open_recording(edf, ReadOptions(rename=rename)), eeg)


def test_renaming_can_swap_two_electrodes(edf, eeg):
    swap = {"C3": "C4", "C4": "C3"}
    write_edf(edf, relabelled(eeg, swap))
    assert_all_pairs(open_recording(edf, ReadOptions(rename=swap)), eeg)


def test_as_is_keeps_the_file_s_own_eeg_channels(edf, eeg):
    signals = [
        *(Trace("LA1", eeg["C3"]), Trace("ECG", eeg["Cz"]), Trace("-", eeg["Cz"])),
        *(Trace("LA2", eeg["C4"]), Trace("LA1", eeg["C3"]), Trace("Cuff", eeg["Cz"], unit="mmHg")),
        Trace("Slow", np.zeros(30)),
    ]
    options = ReadOptions(channels="as-is", rename={"LA2": "deep"})
    recording = open_recording(write_edf(edf, signals), options)
    assert recording.pairs == ("LA1", "deep")
    assert "'ECG', '-', 'Cuff', 'Slow'" in recording.notes[0]
    np.testing.assert_allclose(read_all(recording), [eeg["C3"], eeg["C4"]], atol=0.001)


def test_as_is_without_any_eeg_is_refused(edf, eeg):
    with pytest.raises(InputError, match="none of its channels is EEG"):
        open_recording(write_edf(edf, {"EKG1": eeg["Cz"]}), ReadOptions(channels="as-is"))


def test_a_nan_stays_in_its_own_electrode_s_pairs(eeg):
    eeg["Pz"][5] = np.nan
    samples = read_all(open_recording(make_raw(eeg | {"ECG": np.full(3840, np.nan)})))
    assert np.argwhere(np.isnan(samples)).tolist() == [[PAIRS.index("Cz-Pz"), 5]]
