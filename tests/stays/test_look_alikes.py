"""`Detections.similar` and the groups of alarms."""

from pathlib import Path

import numpy as np
import pytest

import eegclf
from eegclf.alarms import _look_alikes
from eegclf.alarms._groups import alarm_groups
from eegclf.alarms._rule import Alarm
from eegclf.models import read_detections
from eegclf.recordings import PAIRS
from eegclf.similarity._groups import Sketch, find_groups
from eegclf.similarity._look import Look
from tests.models.synthetic import eeg
from tests.stays.ward import Recorder, detector, write, write_cut

LEFT, RIGHT = ("F7-T7", "T7-P7"), ("F8-T8", "T8-P8")


def bursts(seconds, *own, sfreq=128, seed=1):
    """Calm EEG with 20 s of a 6 Hz rhythm at each (start, pairs)."""
    signal = eeg(seconds, sfreq=sfreq, seed=seed)
    rhythm = 90 * np.sin(2 * np.pi * 6 * np.arange(20 * sfreq) / sfreq)
    for start, pairs in own:
        for pair in pairs:
            signal[PAIRS.index(pair), start * sfreq : (start + 20) * sfreq] += rhythm
    return signal


@pytest.fixture
def detect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(model=None, **options):
        return eegclf.detect("eeg", model or detector(), out="found", jobs=1, **options)

    return run


def test_hits_are_events_on_the_same_side_whatever_they_scored(detect):
    write(Path("eeg/a.edf"), bursts(600, (60, LEFT), (200, RIGHT), (330, LEFT), (500, LEFT)))
    found = detect(threshold=99)
    hits = found.similar("a.edf", 60, 80)
    assert list(hits) == ["file", "start", "end", "likeness"]
    best = hits.head(2).sort_values("start")[["start", "end"]]
    np.testing.assert_allclose(best, [[330, 350], [500, 520]], atol=6)
    assert hits["likeness"].is_monotonic_decreasing
    assert hits["likeness"][1] > 0.65 > 0.5 > hits["likeness"][2]
    stretches = sorted([(60, 80), *zip(hits["start"], hits["end"], strict=True)])
    assert (np.diff(np.ravel(stretches)) >= 0).all()


def test_other_files_of_the_patient_are_searched_whatever_their_rate_and_pairs(detect):
    write_cut(Path("eeg/p1"), bursts(300, (50, LEFT), (190, LEFT)), [61, 201])
    kept = [number for number, pair in enumerate(PAIRS) if "z" not in pair and pair != "F7-T7"]
    fewer = bursts(200, (40, RIGHT), (120, LEFT), sfreq=250, seed=2)[kept]
    write(Path("eeg/p1/fewer.edf"), fewer, 900, sfreq=250, names=[PAIRS[n] for n in kept])
    write(Path("eeg/p2/other.edf"), bursts(300, (50, LEFT)))
    found = detect(eegclf.Detector.bundled())
    hits = found.similar("p1/99999.edf", 50, 70)
    assert set(hits["file"][:2]) == {"p1/99938.edf", "p1/fewer.edf"}
    best = hits.head(2).sort_values("file")[["start", "end"]]
    np.testing.assert_allclose(best, [[129, 149], [120, 140]], atol=6)
    assert not hits["file"].str.startswith("p2").any()


@pytest.fixture(scope="module")
def partly_flat(tmp_path_factory):
    signal = bursts(120)
    signal[:, 60 * 128 : 90 * 128] = 0
    return eegclf.detect(write(tmp_path_factory.mktemp("eeg") / "a.edf", signal), detector())


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (("b.edf", 0, 20), "a.edf"),
        (("a.edf", 10, 12), "too short"),
        (("a.edf", 30, 10), "too short"),
        (("a.edf", 110, 130), "outside a.edf"),
        (("a.edf", -5, 10), "outside a.edf"),
        (("a.edf", 10, np.nan), "are seconds"),
        (("a.edf", 65, 85), "no usable EEG"),
    ],
)
def test_a_bad_query_is_refused(partly_flat, query, message):
    with pytest.raises(eegclf.InputError, match=message):
        partly_flat.similar(*query)


def test_eeg_is_read_once_and_only_as_it_comes(detect, monkeypatch):
    monkeypatch.setattr(_look_alikes, "_CHUNK_S", 100.0)
    growing = Recorder(Path("eeg/a.edf"), bursts(450, (30, LEFT), (400, LEFT))).write_until(350)
    chunks = []

    def search():
        read = [0]
        hits = detect().similar("a.edf", 30, 50, progress=lambda task, done, n: read.append(n))
        chunks.append(read[-1])
        return hits

    assert search().equals(search())
    growing.close()
    assert search()["start"][0] == pytest.approx(400, abs=6)
    write(growing.path, bursts(450, (30, LEFT), (150, LEFT)))
    assert search()["start"][0] == pytest.approx(150, abs=6)
    assert chunks[:3] == [4, 0, 2]


def test_a_file_that_is_gone_is_named(detect):
    write_cut(Path("eeg"), bursts(120), [60], person="p")
    found = detect()
    Path("eeg/99939.edf").unlink()
    with pytest.warns(UserWarning, match="Not searched.*99939"):
        found.similar("99999.edf", 10, 30)
    with pytest.raises(eegclf.InputError, match=r"99939\.edf is gone.*moved.*--data DIR"):
        found.similar("99939.edf", 10, 30)


def test_a_file_that_was_edited_is_not_searched_from_the_cache(detect):
    write_cut(Path("eeg"), bursts(200, (20, LEFT), (150, LEFT)), [100], person="p")
    found = detect()
    assert found.similar("99999.edf", 20, 40)["file"][0] == "99899.edf"
    write(Path("eeg/99899.edf"), bursts(100), 100, person="p")
    with pytest.warns(UserWarning, match="Not searched.*99899"):
        assert "99899.edf" not in set(found.similar("99999.edf", 20, 40)["file"])
    with pytest.raises(eegclf.InputError, match="no longer the recording"):
        found.similar("99899.edf", 50, 70)


def test_any_five_seconds_of_usable_eeg_can_be_searched_for(detect):
    write_cut(Path("eeg"), bursts(122), [61], person="p")
    found = detect()
    for file, start in [("99999.edf", 3.2), ("99999.edf", 58), ("99938.edf", 56)]:
        assert len(found.similar(file, start, round(start + 5, 1)))


def sketch(strength, seconds, loud=LEFT, decades=1.0, pairs=PAIRS, kind="seizure"):
    look = Look.of(pairs, [(2, 1 + decades * (pair in loud), 1, 1, 0) for pair in pairs])
    return Sketch(kind, strength, seconds, look)


@pytest.mark.parametrize("strength", [-0.8, 0.0, 1.5])
@pytest.mark.parametrize("decades", [0.5, 1.0, 2.0])
def test_mirror_images_share_no_group_even_through_an_alarm_between_them(strength, decades):
    alarms = [sketch(strength, 15, loud, decades) for loud in ((), LEFT, RIGHT, LEFT, RIGHT)]
    groups = [{*members} - {0} for members in find_groups(alarms)]
    assert [own for own in groups if own] == [{1, 3}, {2, 4}]


def test_alike_seizures_of_any_length_are_one_group_without_the_weak_or_brief_alarms():
    seizures = [sketch(3.5, 35), sketch(5.5, 60), sketch(4.0, 200), sketch(3.2, 90)]
    assert find_groups([*seizures, sketch(1.0, 60), sketch(3.5, 10)]) == [[0, 1, 2, 3], [4], [5]]


def test_alarms_are_compared_on_the_pairs_that_they_share_and_within_their_kind():
    alarms = [
        sketch(2, 30, pairs=PAIRS[:8]),
        sketch(2, 30, pairs=PAIRS[8:]),
        sketch(2, 30, pairs=PAIRS[1:8]),
        sketch(2, 30, pairs=()),
        sketch(2, 30, pairs=PAIRS[:8], kind="saturation"),
    ]
    assert find_groups(alarms) == [[0, 2], [1], [3], [4]]


def test_later_alarms_move_no_earlier_one_even_if_they_bring_other_pairs():
    rng = np.random.default_rng(0)
    alarms = [
        sketch(*rng.uniform((-1, 10), (5, 60)), rng.choice(PAIRS, 3), pairs=PAIRS[: 8 + n // 4])
        for n in range(40)
    ]
    groups = find_groups(alarms)
    assert 3 < len(groups) < 30
    for n in range(1, 40):
        assert find_groups(alarms[:n]) == [
            [m for m in own if m < n] for own in groups if own[0] < n
        ]


def test_a_group_is_led_by_its_strongest():
    alarms = [Alarm(at, at + 10, at, own) for at, own in [(0, 0.8), (200, 1.2), (400, 0.9)]]
    [group] = alarm_groups([("a.edf", alarms, [sketch(0, 10).look] * 3)])
    assert group.strongest == ("a.edf", alarms[1])


def two_kinds():
    """Seizures at 20, 320 and 620 s, and their mirror images at 170 and 470 s."""
    signal = eeg(700, [(at, at + 30) for at in (20, 320, 620)], sfreq=128, seed=1)
    seizure = signal[:, 20 * 128 : 50 * 128]
    mirrored = seizure[[*range(12, 16), *range(8, 12), *range(4, 8), *range(4), 16, 17]]
    for at in (170, 470):
        signal[:, at * 128 : (at + 30) * 128] = mirrored
    return signal


def test_groups_respect_the_side_and_stay_as_the_stay_grows(detect, command):
    growing = Recorder(Path("eeg/bed1/a.edf"), two_kinds()).write_until(400)
    write(Path("eeg/bed2/a.edf"), two_kinds()[:, : 100 * 128])
    model = eegclf.Detector.bundled()

    def groups():
        return detect(model, threshold=-0.3).alarms.sort_values(["file", "start"])["group"].tolist()

    assert groups() == ["bed1:1", "bed1:2", "bed1:1", "bed2:1"]
    growing.close()
    assert groups() == ["bed1:1", "bed1:2", "bed1:1", "bed1:2", "bed1:1", "bed2:1"]
    found = read_detections("found")
    first = found.groups.iloc[0]
    assert first["description"].startswith("3 alarms, ")
    assert (
        found.alarms.query("start == @first.start & file == @first.file")["group"].item()
        == "bed1:1"
    )
    assert command("report", "found")[0] == 0
    assert first["description"] in Path("found/summary.html").read_text("utf-8")
    printed = command("detect", "eeg", "--threshold", "-0.3", "--out", "printed")[1]
    assert f"bed1, group 1: {first['description']}" in printed
