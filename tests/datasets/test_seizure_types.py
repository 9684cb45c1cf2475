"""The type of a seizure, wherever labels give one."""

import edfio
import numpy as np
import pytest

from eegclf.datasets import load_cohort
from eegclf.recordings import PAIRS


def recording(path, annotations=()):
    rng = np.random.default_rng(0)
    signals = [
        edfio.EdfSignal(rng.normal(0, 30, 64 * 60), 64, label=pair, physical_dimension="uV")
        for pair in PAIRS
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(*one) for one in annotations]).write(path)


def types_in(folder):
    [entry] = load_cohort(folder).entries
    assert entry.seizures == ((10, 20), (30, 40))
    return entry.seizure_types


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("type", ["focal", "tonic-clonic"], ["focal", "tonic-clonic"]),
        ("Seizure Type", ["Focal onset aware", "2"], ["Focal onset aware", "2"]),
        ("label,type", ["seizure,GTCS", "1,absence seizure"], ["GTCS", "absence"]),
        ("eventType", ["sz_foc_ia", "sz"], ["sz_foc_ia"]),
        ("label", ["seizure 1", "yes"], []),
        ("seizure_type", ["Type 1", "seizure type 2"], ["Type 1", "type 2"]),
        ("seizure_type", ["fnsz", "unknown"], ["fnsz"]),
    ],
)
def test_types_in_a_label_table(tmp_path, columns, cells, expected):
    recording(tmp_path / "a.edf")
    rows = [f"a.edf,{onset},10,{cell}" for onset, cell in zip((10, 30), cells, strict=True)]
    (tmp_path / "labels.csv").write_text("\n".join([f"file,onset,duration,{columns}", *rows]))
    assert [name for _, _, name in types_in(tmp_path)] == expected


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("eventType", ["sz_foc_ia", "sz_gen_m"], ["sz_foc_ia", "sz_gen_m"]),
        ("trial_type\tseizure_type", ["seizure\tfocal", "seizure\tn/a"], ["focal"]),
    ],
)
def test_types_in_bids_events(tmp_path, columns, cells, expected):
    stem = tmp_path / "sub-01/eeg/sub-01_task-x"
    recording(stem.with_name(f"{stem.name}_eeg.edf"))
    rows = [f"{onset}\t10\t{cell}" for onset, cell in zip((10, 30), cells, strict=True)]
    table = "\n".join([f"onset\tduration\t{columns}", *rows])
    stem.with_name(f"{stem.name}_events.tsv").write_text(table)
    assert [name for _, _, name in types_in(tmp_path)] == expected


def test_tuh_types_come_from_the_file_beside_the_binary_one(tmp_path):
    stem = tmp_path / "aaaaaaac_s001_t000"
    recording(stem.with_suffix(".edf"))
    header = "channel,start_time,stop_time,label,confidence\n"
    stem.with_suffix(".csv_bi").write_text(f"{header}TERM,10,20,seiz,1\nTERM,30,40,seiz,1\n")
    assert types_in(tmp_path) == ()
    rows = "FP1-F7,10,18,fnsz,1\nF7-T3,12,20,fnsz,1\nF7-T3,30,40,gnsz,1\n"
    stem.with_suffix(".csv").write_text(header + rows)
    assert types_in(tmp_path) == ((10, 20, "fnsz"), (30, 40, "gnsz"))


def test_types_in_annotations(tmp_path):
    marks = [(10, None, "GTCS onset"), (20, None, "GTCS end"), (30, 10, "Seizure #2")]
    recording(tmp_path / "a.edf", marks)
    assert types_in(tmp_path) == ((10, 20, "GTCS"),)
