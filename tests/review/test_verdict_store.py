"""No verdict is lost, and none passes to another recording."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from eegclf import InputError
from eegclf.recordings import ReadOptions
from eegclf.recordings._identity import Identity
from eegclf.review._decisions import Registration, VerdictStore
from eegclf.review._editing import Edit
from tests.review.verdicts import NIGHT, SECONDS, finish, judge, register


def onsets(review, name=NIGHT):
    return [verdict.onset for verdict in review.recordings[name].verdicts]


def test_a_version_1_file_opens_whole_and_knows_its_recording(tmp_path):
    (tmp_path / "found").mkdir()
    shutil.copy(Path(__file__).with_name("review-version-1.json"), tmp_path / "found/review.json")
    path = tmp_path / "eeg" / NIGHT
    path.parent.mkdir(parents=True)
    path.write_bytes(bytes(i % 251 for i in range(1_000_000)))
    review = VerdictStore(tmp_path / "found").read()
    night = review.recordings[NIGHT]
    assert (review.revision, night.patient, night.finished) == (7, "p01", ((0, 400), (410, 600)))
    assert night.options == ReadOptions(rename={"T3": "T7"}, unit="uV")
    assert [verdict.note for verdict in night.verdicts] == ["chewing", "", "", "lights on"]
    assert night.seizures() == ((104.5, 140), (500, 520))
    assert night.unlabelled() == ((200, 215), (300, 310), (400, 410))
    assert night.locate(tmp_path / "found") == path.resolve()


def test_each_change_is_on_disk_when_it_returns(tmp_path):
    store = register(tmp_path)
    judge(store, 50, 60, "normal")
    judge(store, 10, 20, "normal")
    changed = judge(store, 10, 25, "seizure")
    assert changed == VerdictStore(store.folder).read()
    assert [(v.end, v.verdict) for v in changed.recordings[NIGHT].verdicts] == [
        (25, "seizure"),
        (60, "normal"),
    ]
    for _ in range(2):
        store.edit({NIGHT: 0}, [Edit(stretch=(10, 25), id="at 10", remove=True)])
        assert (onsets(store.read()), store.read().revision) == ([50], 5)


def test_writers_at_the_same_time_lose_nothing(tmp_path):
    folder = register(tmp_path).folder
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: judge(VerdictStore(folder), at, at + 1, "normal"), range(24)))
    assert onsets(VerdictStore(folder).read()) == list(range(24))


def test_a_save_that_fails_halfway_raises_and_keeps_the_file(tmp_path, monkeypatch):
    store = register(tmp_path)
    before = judge(store, 10, 20, "normal")

    def fill_the_disk(path, text, **_):
        path.write_bytes(text[:50].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        judge(store, 30, 40, "seizure")
    assert store.read() == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        ('{"format_version": 1, "revis', "not valid JSON"),
        ("[]", "no format_version"),
        ('{"format_version": 3}', "Upgrade eegclf"),
        ('{"format_version": 1, "revision": 1}', "is damaged"),
        ('{"format_version": 1, "revision": 1, "recordings": {"a": {"path": 3}}}', "is damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left_alone(tmp_path, content, cause):
    file = register(tmp_path).folder / "review.json"
    file.write_text(content)
    with pytest.raises(InputError, match=rf"review\.json.*{cause}"):
        register(tmp_path)
    assert file.read_text() == content


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"onset": -1}, "onset"),
        ({"end": float("nan")}, "finite"),
        ({"end": 10}, "must lie after"),
        ({"end": 601}, "beyond the end"),
        ({"verdict": "maybe"}, "maybe"),
        ({"note": "x" * 2001}, "2000"),
        ({"stretch": (5, 2)}, "must lie after"),
        ({"type": "focal"}, "Only a seizure"),
    ],
)
def test_an_invalid_verdict_is_refused(tmp_path, wrong, cause):
    store = register(tmp_path)
    with pytest.raises(InputError, match=cause):
        store.edit({NIGHT: 0}, [Edit(**{"stretch": (10, 20), "verdict": "normal"} | wrong)])
    assert onsets(store.read()) == []


def test_verdicts_outlast_new_alarms_a_move_and_a_new_name(tmp_path):
    judge(register(tmp_path, alarms=[(10, 20)]), 10, 20, "normal", alarm=(10, 20))
    assert onsets(register(tmp_path, alarms=[(300, 310)]).read()) == [10]
    (tmp_path / "eeg").rename(tmp_path / "moved")
    assert onsets(register(tmp_path, data="moved").read()) == [10]
    renamed = register(tmp_path, "night.edf", data="moved/p01").read()
    assert list(renamed.recordings) == ["night.edf"]
    assert onsets(renamed, "night.edf") == [10]


def test_another_recording_under_the_same_name_sets_the_verdicts_aside(tmp_path):
    judge(register(tmp_path), 10, 20, "seizure")
    store = register(tmp_path, data="other")
    assert onsets(store.read()) == []
    judge(store, 30, 40, "normal")
    review = register(tmp_path).read()
    assert onsets(review) == [10]
    assert [one.verdicts[0].onset for one in review.set_aside.values()] == [30]


def test_two_recordings_that_swap_names_keep_their_own_verdicts(tmp_path):
    for name, onset in [("a.edf", 10), ("b.edf", 30)]:
        store = register(tmp_path, name)
        judge(store, onset, onset + 10, "seizure", name)
    a, b = (
        Registration(path, ReadOptions(), Identity.of([path], SECONDS, None))
        for path in sorted(tmp_path.glob("eeg/[ab].edf"))
    )
    review = store.register({"a.edf": b, "b.edf": a})
    assert (onsets(review, "a.edf"), onsets(review, "b.edf"), review.set_aside) == ([30], [10], {})


def test_an_undecided_alarm_stays_unlabelled_when_a_later_model_drops_it(tmp_path):
    finish(register(tmp_path, alarms=[(10, 20)]))
    store = register(tmp_path, alarms=[(50, 60)])
    assert store.read().recordings[NIGHT].unlabelled() == ((10, 20), (50, 60))
    assert finish(store).unlabelled() == ((50, 60),)
