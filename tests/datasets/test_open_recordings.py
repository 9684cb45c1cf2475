"""The recordings that detection is pointed at, and their names."""

from eegclf.datasets._unlabelled import open_recordings
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions
from tests.datasets.files import write_edf, write_text


def opened(*data, check=lambda recording: None):
    recordings, problems = open_recordings(data, ReadOptions(), check)
    return list(recordings), [problem.message for problem in problems]


def test_bad_labels_in_a_folder_stop_nothing(tmp_path):
    write_edf(tmp_path / "p1" / "a.edf", marks=[(5, None, "seizure onset")])
    write_text(tmp_path / "labels.csv", "not a table")
    assert opened(tmp_path, tmp_path / "p1" / "a.edf") == (["p1/a.edf"], [])


def test_names_that_would_be_alike_start_from_the_folder_above(tmp_path):
    files = [write_edf(tmp_path / name) for name in ("two/a.edf", "one/A.edf")]
    assert opened(*files) == (["one/A.edf", "two/a.edf"], [])


def test_a_table_may_name_a_file_outside_its_folder(tmp_path):
    write_edf(tmp_path / "eeg" / "a.edf")
    table = write_text(tmp_path / "tables" / "t.csv", "file,onset\n../eeg/a.edf,\n")
    assert opened(table) == (["eeg/a.edf"], [])


def test_each_unusable_file_gets_a_message_and_the_rest_are_opened(tmp_path):
    def check(recording):
        if recording.duration < 20:
            raise InputError("too short")

    write_edf(tmp_path / "good.edf")
    write_edf(tmp_path / "short.edf", 10)
    write_text(tmp_path / "broken.edf", "no header")
    names, (absent, broken, short) = opened(tmp_path, tmp_path / "absent.edf", check=check)
    assert names == ["good.edf"]
    assert "absent.edf does not exist" in absent
    assert "broken.edf" in broken
    assert short == "too short"
