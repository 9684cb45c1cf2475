import numpy as np
import pytest

from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, open_recording
from tests.recordings.files import Trace, assert_holds, make_raw, traces, write_edf

MICRO = ["uV", "UV", "uv", "µV", "microV", "uVolts", b"uV\0\0\0\0\0\0", b"\x83\xcaV"]


@pytest.mark.parametrize(
    ("unit", "per_microvolt"),
    [
        *((unit, 1) for unit in [*MICRO, "µV".encode(), "μV".encode()]),
        *(("mV", 1e-3), ("mv", 1e-3), ("MV", 1e-3), ("nV", 1e3), ("V", 1e-6), ("Volt", 1e-6)),
    ],
)
def test_every_spelling_of_a_voltage_is_scaled_without_a_note(edf, eeg, unit, per_microvolt):
    recording = open_recording(write_edf(edf, traces(eeg, unit=unit, per_microvolt=per_microvolt)))
    assert recording.notes == ()
    assert_holds(recording, eeg)


def test_each_channel_has_its_own_unit(edf, eeg):
    signals = traces(eeg)[:9] + traces(eeg, unit="mV", per_microvolt=1e-3)[9:]
    assert_holds(open_recording(write_edf(edf, signals)), eeg)


@pytest.mark.parametrize(
    ("stated", "true", "per_microvolt"),
    [
        *(("", "uV", 1), ("", "mV", 1e-3), ("", "V", 1e-6), ("", "nV", 1e3)),
        *(
            ("mV", "uV", 1),
            ("V", "uV", 1),
            ("uV", "V", 1e-6),
            ("uV", "mV", 1e-3),
            ("uV", "nV", 1e3),
        ),
    ],
)
def test_a_blank_or_absurd_unit_is_inferred_with_a_note(edf, eeg, stated, true, per_microvolt):
    signals = traces(eeg, unit=stated, per_microvolt=per_microvolt)
    recording = open_recording(write_edf(edf, signals))
    assert f"read as {true}" in recording.notes[0]
    assert_holds(recording, eeg)


@pytest.mark.parametrize("unit", ["", "mV"])
def test_one_channel_s_wrong_unit_is_inferred_alone(edf, eeg, unit):
    signals = traces(eeg)
    signals[0].unit = unit
    recording = open_recording(write_edf(edf, signals))
    assert "of Fp1" in recording.notes[0]
    assert_holds(recording, eeg)


@pytest.mark.parametrize(("unit", "gain"), [("mmHg", 1), ("", 0.05), ("V", 0.05)])
def test_an_unknown_or_ambiguous_unit_is_refused_naming_the_option(edf, eeg, unit, gain):
    # A standard deviation of 1 could be 1 µV or 1 mV, and is unlikely as either.
    with pytest.raises(InputError, match="`unit=`"):
        open_recording(write_edf(edf, traces(eeg, unit=unit, per_microvolt=gain)))


def test_a_flat_signal_without_a_unit_is_refused(edf, eeg):
    with pytest.raises(InputError, match="too flat"):
        open_recording(write_edf(edf, traces({k: 0 * v for k, v in eeg.items()}, unit="")))


@pytest.mark.parametrize("unit", ["mmHg", "", "uV"])
def test_the_option_overrides_any_unit(edf, eeg, unit):
    write_edf(edf, traces(eeg, unit=unit, per_microvolt=1e-3))
    recording = open_recording(edf, ReadOptions(unit="mV"))
    assert recording.notes == ()
    assert_holds(recording, eeg)


def test_quiet_eeg_within_an_amplifier_s_range_is_not_scaled_up(edf, eeg):
    quiet = {name: (values / 100).round(1) for name, values in eeg.items()}
    assert_holds(open_recording(write_edf(edf, quiet)), quiet)


def test_offsets_shared_mains_and_a_dead_start_do_not_change_a_right_unit(eeg):
    mains = 9000 * np.sin(2 * np.pi * 50 * np.arange(3840) / 128)
    live = np.arange(3840) > 2500
    noisy = {name: live * v + mains + 5000 * i for i, (name, v) in enumerate(eeg.items())}
    recording = open_recording(make_raw(noisy))
    assert recording.notes == ()
    assert_holds(recording, noisy, atol=0.01)


def test_microvolts_put_into_a_raw_as_volts_are_recognised(eeg):
    recording = open_recording(make_raw({name: 1e6 * values for name, values in eeg.items()}))
    assert "read as uV" in recording.notes[0]
    assert_holds(recording, eeg)


@pytest.mark.parametrize(
    "options", [{"unit": "mmHg"}, {"channels": "asis"}, {"rename": {"A1": " "}}]
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(InputError, match=r"Choose from|rename"):
        ReadOptions(**options)


@pytest.mark.parametrize(("gain", "step"), [(10, 1), (1, 1), (10, 0.5)])
def test_counts_without_a_unit_are_refused_until_they_get_a_scale(edf, eeg, gain, step):
    whole = {name: values.round() for name, values in eeg.items()}
    write_edf(edf, [Trace(name, gain * values, "", step) for name, values in whole.items()])
    with pytest.raises(InputError, match=r"`unit=`.*0\.1uV"):
        open_recording(edf)
    assert_holds(open_recording(edf, ReadOptions(unit=f"{1 / gain} µV")), whole)


@pytest.mark.parametrize("unit", ["0uV", "-1uV", "0.1", "1e999V"])
def test_a_scale_is_a_positive_number_and_a_unit(unit):
    with pytest.raises(InputError, match=r"0\.1uV"):
        ReadOptions(unit=unit)
