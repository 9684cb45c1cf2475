"""A mark that names or suspects a seizure never leaves its time normal."""

import pytest

from tests.datasets.files import AS_IS, entries, write_edf, write_text

MARKS = [
    *(
        ([(400, 50, text)], ((400, 450),))
        for text in ("status epilepticus", "tonic-clonic", "convulsion", "sz?", "Anfall", "LVFA")
    ),
    ([(400, 50, "发作".encode("gbk").decode("cp1252"))], ((400, 450),)),
    ([(400, 0, "seizure button")], ((340, 700),)),
    ([(400, 0, "status epilepticus")], ((340, 900),)),
    ([(300, 0, "convulsion start"), (800, 0, "convulsion end")], ((300, 800),)),
    ([(400, 50, "eyes closed"), (500, 50, "no convulsion")], ()),
]


def recording(path, marks=()):
    return write_edf(path, 900, marks=marks, pairs=["EEG"], sfreq=32)


@pytest.mark.parametrize(("marks", "unlabelled"), MARKS)
def test_a_suspect_mark_is_unlabelled_however_the_rest_is_labelled(tmp_path, marks, unlabelled):
    recording(tmp_path / "marked.edf", [(10, 20, "seizure"), *marks])
    recording(tmp_path / "declared.edf", marks)
    recording(tmp_path / "listed.edf", marks)
    write_text(tmp_path / "labels.csv", "file,onset\nlisted.edf,\n")
    recording(tmp_path / "sub-1_eeg.edf")
    rows = ["\t".join(map(str, row)) for row in [("onset", "duration", "trial_type"), *marks]]
    write_text(tmp_path / "sub-1_events.tsv", "\n".join(rows))
    found = entries(tmp_path, unlabelled="seizure-free", **AS_IS).values()
    assert [entry.unlabelled for entry in found] == [unlabelled] * 4
    assert sorted(entry.seizures for entry in found) == [(), (), (), ((10, 30),)]


def test_a_table_overrules_a_seizure_mark_only_by_calling_its_time_normal(tmp_path):
    recording(tmp_path / "a.edf", [(100, 20, "seizure"), (600, 0, "sz?")])
    write_text(tmp_path / "labels.csv", "file,onset,end,label\na.edf,590,610,normal\n")
    assert entries(tmp_path, **AS_IS)["a.edf"].unlabelled == ((100, 120),)


def test_an_unknown_szcore_code_is_unlabelled_until_a_pattern_decides(tmp_path):
    recording(tmp_path / "sub-1_eeg.edf")
    rows = "onset\tduration\teventType\n100\t20\tepi_x\n300\t20\tartefact\n500\t20\tqq\n"
    write_text(tmp_path / "sub-1_events.tsv", rows)
    (entry,) = entries(tmp_path, **AS_IS).values()
    assert (entry.seizures, entry.unlabelled) == ((), ((100, 120), (500, 520)))
    (entry,) = entries(tmp_path, seizure_pattern="epi_x", **AS_IS).values()
    assert (entry.seizures, entry.unlabelled) == (((100, 120),), ())
