import pickle
import tracemalloc
from datetime import datetime

import numpy as np
import pytest

from eegclf.errors import InputError
from eegclf.recordings import PAIRS, Annotation, open_recording
from tests.recordings.files import (
    SFREQ,
    Trace,
    assert_holds,
    bipolar,
    make_eeg,
    stamp,
    traces,
    write_edf,
    write_edf_with_gap,
)


def with_texts(texts, stamps=range(30)):
    """One annotation channel, with further bytes after the time stamps of some records."""
    return [[stamp(second) + texts.get(record, b"") for record, second in enumerate(stamps)]]


def test_a_clean_file_has_all_pairs_one_segment_and_no_note(edf, eeg):
    recording = open_recording(write_edf(edf, eeg))
    assert (recording.pairs, recording.sfreq) == (PAIRS, SFREQ)
    assert recording.segments == ((0, 30),)
    assert recording.duration == recording.declared_duration == 30
    assert (recording.notes, recording.simulated) == ((), False)
    assert recording.read(0, 1).dtype == np.float32
    assert_holds(recording, eeg)


def test_read_gives_the_asked_samples_of_the_asked_pairs(edf, eeg):
    pairs = ["Cz-Pz", "Fp1-F7"]
    samples = open_recording(write_edf(edf, eeg)).read(1.25, 3.5, pairs=pairs)
    np.testing.assert_allclose(samples, bipolar(eeg, pairs)[:, 160:448], atol=0.001)


@pytest.mark.parametrize("span", [(10, 20), (50, 60), (-1, 5), (110, 116), (5, 4), (0, np.nan)])
def test_reading_outside_one_segment_is_refused(edf, eeg, span):
    with pytest.raises(InputError, match=r"night\.edf"):
        open_recording(write_edf_with_gap(edf, eeg)).read(*span)


@pytest.mark.parametrize(
    ("reserved", "bdf"), [("EDF+D", False), ("BDF+D", True), ("EDF+C", False), ("", False)]
)
def test_time_stamps_make_segments_whatever_the_flag(edf, eeg, reserved, bdf):
    recording = open_recording(write_edf_with_gap(edf, eeg, reserved=reserved, bdf=bdf))
    assert (recording.segments, recording.notes) == (((0, 15), (100, 115)), ())
    assert_holds(recording, eeg)


def test_the_flag_alone_makes_no_gap(edf, eeg):
    recording = open_recording(write_edf(edf, eeg, annotations=with_texts({}), reserved="EDF+D"))
    assert (recording.segments, recording.notes) == (((0, 30),), ())


def test_a_flag_without_time_stamps_is_noted(edf, eeg):
    assert "no time stamps" in open_recording(write_edf(edf, eeg, reserved="EDF+D")).notes[0]


@pytest.mark.parametrize(("duration", "per_second"), [("0.1", 10), ("0.333333", 3), ("0,25", 4)])
def test_fractional_records_with_rounded_stamps_keep_rate_and_gaps(edf, duration, per_second):
    eeg = make_eeg(6, sfreq=240)
    times = np.arange(6 * per_second) / per_second + np.repeat([0, 0.5], 3 * per_second)
    annotations = with_texts({}, times.round(3))
    recording = open_recording(
        write_edf(edf, eeg, records=len(times), duration=duration, annotations=annotations)
    )
    assert (recording.sfreq, recording.segments) == (240, ((0, 3), (3.5, 6.5)))
    assert_holds(recording, eeg)


def test_a_rate_that_is_not_whole_is_kept(edf, eeg):
    recording = open_recording(write_edf(edf, eeg, records=3, duration=10.24))
    assert recording.sfreq == 125
    recording = open_recording(write_edf(edf, eeg, records=3, duration=7))
    assert recording.sfreq == 1280 / 7
    assert_holds(recording, eeg)


def test_times_count_from_a_first_sample_inside_the_header_s_second(edf, eeg):
    annotations = with_texts({3: b"+5.25\x152\x14sz\x14\0"}, np.arange(30) + 0.25)
    recording = open_recording(write_edf(edf, eeg, annotations=annotations))
    assert (recording.segments, recording.notes) == (((0, 30),), ())
    assert recording.annotations == (Annotation(5, 2, "sz"),)
    assert recording.start == datetime(2021, 3, 14, 10, 11, 12, 250000)


def test_a_late_first_record_is_noted(edf, eeg):
    recording = open_recording(write_edf(edf, eeg, annotations=with_texts({}, range(60, 90))))
    assert recording.start == datetime(2021, 3, 14, 10, 12, 12)
    assert "stamped 60 s after" in recording.notes[0]


def test_discontinuous_records_out_of_order_are_refused(edf, eeg):
    annotations = with_texts({}, [*range(15), *range(5, 20)])
    with pytest.raises(InputError, match="record 16 is stamped before"):
        open_recording(write_edf(edf, eeg, annotations=annotations, reserved="EDF+D"))


def test_a_continuous_file_whose_stamps_are_all_zero_is_read_with_a_note(edf, eeg):
    recording = open_recording(write_edf(edf, eeg, annotations=with_texts({}, [0] * 30)))
    assert recording.segments == ((0, 30),)
    assert "overlap" in recording.notes[0]


def test_a_missing_stamp_loses_no_gap(edf, eeg):
    [blocks] = with_texts({}, [*range(15), *range(100, 115)])
    blocks[4] = blocks[20] = b""
    assert open_recording(write_edf(edf, eeg, annotations=[blocks])).segments[1] == (100, 115)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (b"+2\x14r\xe9veil\x14\0", [(2, 0, "réveil")]),
        ("+2\x14réveil 発作\x14\0".encode(), [(2, 0, "réveil 発作")]),
        (b"+2\x151.5\x14seizure\nleft\x14\0", [(2, 1.5, "seizure\nleft")]),
        (b"+2\x153\x14bad seizure\x14\0", [(2, 3, "bad seizure")]),
        (b"+2\x153\x14sz@@Fp1\x14\0+2\x153\x14sz@@ECG\x14\0", [(2, 3, "sz")]),
        (b"+2\x14a\x14b\x14\0-1\x14c\x14\0", [(-1, 0, "c"), (2, 0, "a"), (2, 0, "b")]),
        (b"+2\x14+5\x14\0", [(2, 0, "+5")]),
        (b"+2\x14cut off", [(2, 0, "cut off")]),
    ],
)
def test_annotations_are_read_as_written(edf, eeg, stored, expected):
    recording = open_recording(write_edf(edf, eeg, annotations=with_texts({1: stored})))
    assert recording.annotations == tuple(Annotation(*fields) for fields in expected)


def test_nihon_kohden_s_unterminated_time_stamp_does_not_move_the_annotation(edf, eeg):
    [blocks] = with_texts({})
    blocks[1] = b"+1.000000\x14\x14+21.140000\x14Seizure\x14\0"
    recording = open_recording(write_edf(edf, eeg, annotations=[blocks]))
    assert recording.annotations == (Annotation(21.14, 0, "Seizure"),)


def test_annotations_of_every_channel_keep_their_time_inside_and_after_a_gap(edf, eeg):
    [first] = with_texts({0: b"+50\x14in the gap\x14\0"}, [*range(15), *range(100, 115)])
    second = [b"+103\x1512\x14after\x14\0", *[b""] * 29]
    recording = open_recording(write_edf(edf, eeg, annotations=[first, second]))
    assert recording.annotations == (Annotation(50, 0, "in the gap"), Annotation(103, 12, "after"))
    assert recording.segments == ((0, 15), (100, 115))


def test_an_unreadable_annotation_is_noted(edf, eeg):
    annotations = with_texts({1: b"soon\x14seizure\x14\0"})
    assert "Damaged" in open_recording(write_edf(edf, eeg, annotations=annotations)).notes[0]


@pytest.mark.parametrize("label", ["Trigger", "Status", "ECG"])
def test_a_faster_channel_changes_neither_length_nor_rate(edf, eeg, label):
    fast = Trace(label, np.zeros(30 * 4 * SFREQ), unit="")
    recording = open_recording(write_edf(edf, [fast, *traces(eeg)]))
    assert (recording.sfreq, recording.segments, recording.notes) == (SFREQ, ((0, 30),), ())
    assert_holds(recording, eeg)


@pytest.mark.parametrize("sfreq", [64, 200, 512])
def test_an_electrode_at_another_rate_is_resampled_alike_in_any_chunk(edf, eeg, sfreq):
    def wave(rate):
        return 50 * np.sin(2 * np.pi * 5 * np.arange(30 * rate) / rate)

    recording = open_recording(write_edf_with_gap(edf, eeg | {"Cz": wave(sfreq)}))
    assert (recording.sfreq, recording.pairs) == (SFREQ, PAIRS)
    assert f"Cz ({sfreq} Hz)" in recording.notes[0]
    whole = recording.read(100, 115)
    expected = bipolar(eeg | {"Cz": wave(SFREQ)})[:, 15 * SFREQ :]
    np.testing.assert_allclose(whole[:, 32:-32], expected[:, 32:-32], atol=0.3)
    pieces = [recording.read(start, start + 7.5) for start in (100, 107.5)]
    np.testing.assert_array_equal(np.hstack(pieces), whole)


def test_a_truncated_file_gives_its_whole_records_and_keeps_later_annotations(edf, eeg):
    write_edf(edf, eeg, annotations=with_texts({0: b"+26\x153\x14sz\x14\0"}))
    edf.write_bytes(edf.read_bytes()[: -5 * (19 * 2 * SFREQ + 120) - 7])
    recording = open_recording(edf)
    assert (recording.duration, recording.declared_duration) == (24, 30)
    assert "the last 6 s are lost" in recording.notes[0]
    assert recording.annotations == (Annotation(26, 3, "sz"),)
    assert_holds(recording, {name: values[: 24 * SFREQ] for name, values in eeg.items()})


@pytest.mark.parametrize("declared", [-1, 0, ""])
def test_an_unknown_record_count_is_taken_from_the_size(edf, eeg, declared):
    recording = open_recording(write_edf(edf, eeg, declared=declared))
    assert (recording.declared_duration, recording.notes) == (30, ())


def test_spare_bytes_are_no_signal(edf, eeg):
    edf.write_bytes(write_edf(edf, eeg).read_bytes() + b"spare")
    assert_holds(open_recording(edf), eeg)
    edf.write_bytes(write_edf_with_gap(edf, eeg).read_bytes() + bytes(20000))
    assert_holds(open_recording(edf), eeg)


def test_whole_records_beyond_the_declared_count_are_read_with_a_note(edf, eeg):
    recording = open_recording(write_edf(edf, eeg, declared=20))
    assert recording.duration == 30
    assert "10 s more" in recording.notes[0]


@pytest.mark.parametrize(
    ("fields", "start", "clock"),
    [
        ({"time": "10:11:12"}, datetime(2021, 3, 14, 10, 11, 12), 36672),
        ({"time": "24.00.00"}, datetime(2021, 3, 15), 0),
        ({"time": "noon"}, None, None),
        ({"time": "10.61.00"}, None, None),
        ({"date": "00.00.00"}, None, 36672),
        ({"date": "01.01.85"}, None, 36672),
        ({"date": "01.01.85", "time": "24.00.00"}, None, 0),
        ({"date": "02.01.85"}, datetime(1985, 1, 2, 10, 11, 12), 36672),
        ({"recording": "Startdate X X X X", "date": "01.01.85"}, None, 36672),
        ({"recording": "Startdate X X X X"}, datetime(2021, 3, 14, 10, 11, 12), 36672),
        ({"recording": "Startdate 14-MAR-2121 X X X"}, datetime(2121, 3, 14, 10, 11, 12), 36672),
        ({"patient": "X X X X a=b=c"}, datetime(2021, 3, 14, 10, 11, 12), 36672),
    ],
)
def test_odd_dates_and_times_never_cost_the_signal(edf, eeg, fields, start, clock):
    recording = open_recording(write_edf(edf, eeg, **fields))
    assert (recording.start, recording.clock) == (start, clock)
    assert_holds(recording, eeg)


def test_the_simulator_s_equipment_code_marks_a_file(edf, eeg):
    assert open_recording(
        write_edf(edf, eeg, recording="Startdate X X X eegclf-simulator")
    ).simulated


@pytest.mark.parametrize("bdf", [False, True])
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"declared": b"600\0\0\0\0\0"},
        {"declared": "600.0"},
        {"duration": "1,0"},
        {"duration": b"1\0junk"},
        {"n_signals": b"19\0\0"},
        {"header_bytes": "5120.0"},
    ],
)
def test_misspelled_numbers_change_no_sample_of_a_long_file(edf, fields, bdf):
    eeg = make_eeg(600, sfreq=32)
    recording = open_recording(write_edf(edf, eeg, records=600, bdf=bdf, **fields))
    expected = bipolar(eeg)[:, 16:-40]
    np.testing.assert_allclose(recording.read(0.5, 598.75), expected, atol=0.001)


@pytest.mark.parametrize("bdf", [False, True])
@pytest.mark.parametrize(
    "label", ["EDF Annotations", "BDF Annotations", "edf_annotations", "EDF Annotations\0"]
)
def test_an_annotation_channel_before_the_electrodes_shifts_none(edf, eeg, label, bdf):
    signals = [Trace(label, np.zeros(30 * SFREQ)), *traces(eeg)]
    assert_holds(open_recording(write_edf(edf, signals, bdf=bdf)), eeg)


def test_an_inverted_physical_range_flips_the_sign(edf, eeg):
    signals = traces(eeg)
    signals[0].physical = (3200, -3200)
    assert_holds(open_recording(write_edf(edf, signals)), eeg | {"Fp1": -eeg["Fp1"]})


@pytest.mark.parametrize("physical", [(0, 0), ("", ""), ("nan", 1)])
def test_an_electrode_without_calibration_costs_only_its_pairs(edf, eeg, physical):
    signals = traces(eeg)
    signals[-1].physical = physical
    recording = open_recording(write_edf(edf, signals))
    assert recording.pairs == PAIRS[:-1]
    assert "Pz is left out" in recording.notes[0]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"n_signals": 9999}, "9999 channels"),
        ({"n_signals": 2000}, "ends before"),
        ({"n_signals": -3}, "not a count"),
        ({"header_bytes": 99999999}, "stated size"),
        ({"duration": 0}, "record duration"),
        ({"duration": "0.000001"}, "Hz"),
        ({"duration": 99999999}, "Hz"),
    ],
)
def test_an_absurd_header_is_refused(edf, eeg, fields, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(write_edf(edf, eeg, **fields))


def test_claimed_data_is_not_allocated(edf, eeg):
    write_edf_with_gap(edf, eeg, declared=99999999)
    huge_records = edf.with_name("records.edf")
    huge_records.write_bytes(edf.read_bytes().replace(b"128     ", b"5000000 "))
    tracemalloc.start()
    try:
        assert open_recording(edf).duration == 115
        with pytest.raises(InputError, match="claims records of"):
            open_recording(huge_records)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_the_patient_field_is_in_nothing_that_is_kept_or_raised(edf, eeg):
    write_edf(edf, eeg, patient="P1 F 02-MAY-1951 Haagse_Harry")
    kept = pickle.dumps(open_recording(edf))
    assert b"Haagse" not in kept
    assert b"1951" not in kept
    # Every field after the version now holds a piece of the patient field.
    edf.write_bytes(b"0       " + b"Harry" * 2000)
    with pytest.raises(InputError) as raised:
        open_recording(edf)
    assert "arr" not in str(raised.value)


def test_a_file_that_shrinks_after_opening_is_named(edf, eeg):
    recording = open_recording(write_edf(edf, eeg))
    edf.write_bytes(edf.read_bytes()[:20000])
    with pytest.raises(InputError, match=r"night\.edf was changed"):
        recording.read(20, 30)


@pytest.mark.parametrize("bdf", [False, True])
def test_reading_ten_seconds_of_a_day_takes_little_memory(edf, eeg, bdf):
    write_edf(edf, eeg, bdf=bdf, declared=86400)
    with edf.open("rb+") as file:
        file.truncate(256 * 20 + 86400 * 19 * SFREQ * (3 if bdf else 2))
    recording = pickle.loads(pickle.dumps(open_recording(edf)))
    tracemalloc.start()
    try:
        assert not recording.read(86000, 86010).any()
        np.testing.assert_allclose(recording.read(0, 10), bipolar(eeg)[:, :1280], atol=0.001)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_blank_header_fields_are_read_without_a_log_message(edf, eeg, caplog):
    open_recording(write_edf(edf, traces(eeg, unit=""), annotations=with_texts({1: b"+1\x14\x14"})))
    assert not caplog.records
