from datetime import datetime

import pytest

from eegclf.datasets._events import read_events
from eegclf.datasets._szcore import write_events
from eegclf.errors import InputError
from tests.datasets.files import write_text

HEADER = "onset\tduration\teventType\tconfidence\tchannels\tdateTime\trecordingDuration\n"


def test_seizures_are_written_in_szcores_columns(tmp_path):
    path, start = tmp_path / "a_events.tsv", datetime(2020, 5, 6, 7, 8, 9)
    write_events(path, [(10, 40.5)], 3600, start=start)
    row = "10.00\t30.50\tsz\tn/a\tn/a\t2020-05-06 07:08:09\t3600.00\n"
    assert path.read_text() == HEADER + row
    table = read_events(path)
    assert (table.seizures, table.duration, table.start) == (((10, 40.5),), 3600, start)


def test_a_seizure_free_file_has_one_background_row_over_its_length(tmp_path):
    write_events(tmp_path / "a.tsv", [], 2)
    assert (tmp_path / "a.tsv").read_text() == HEADER + "0.00\t2.00\tbckg\tn/a\tn/a\tn/a\t2.00\n"
    assert read_events(tmp_path / "a.tsv").seizures == ()


@pytest.mark.parametrize("kind", ["sz", "sz_foc_a_nm", "sz-gen-m-tonicClonic", "sz_onset_unknown"])
def test_every_szcore_subtype_is_a_seizure(tmp_path, kind):
    path = write_text(tmp_path / "a.tsv", f"onset\tduration\teventType\n5\t10\t{kind}\n")
    assert read_events(path).seizures == ((5, 15),)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("5\tn/a\tsz\n", "no end"),
        ("n/a\t5\tsz\n", "no onset"),
        ("5\t-1\tsz\n", "line 2.*negative"),
        ("5,5\t1\tsz\n", "line 2.*decimal point"),
        ("5\t1\n", "line 2"),
        ("5\t1\tsz\t1\tn/a\tn/a\t60\n9\t1\tsz\t1\tn/a\tn/a\t90\n", "recordingDuration"),
    ],
)
def test_a_damaged_table_is_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_events(write_text(tmp_path / "a.tsv", HEADER + rows))


def test_trial_type_counts_where_the_event_type_is_missing(tmp_path):
    (tmp_path / "a.tsv").write_text("onset\tduration\ttrial_type\teventType\n1\t20\tseizure\tn/a\n")
    assert read_events(tmp_path / "a.tsv").seizures == ((1, 21),)


def test_an_unclosed_quote_swallows_no_rows(tmp_path):
    (tmp_path / "a.tsv").write_text('onset\tduration\ttrial_type\n1\t2\t"blink\n30\t10\tsz\n')
    assert read_events(tmp_path / "a.tsv").seizures == ((30, 40),)


def test_a_detectors_blip_is_a_span_of_its_own(tmp_path):
    rows = "onset\tduration\teventType\n5\t0.25\tsz\n9\t0.03125\tsz\n"
    assert read_events(write_text(tmp_path / "a.tsv", rows)).seizures == ((5, 5.25), (9, 9.03125))
