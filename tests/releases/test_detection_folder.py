"""A detection folder that release 1.0.0 wrote."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from eegclf.evaluation import score_folders
from eegclf.models import read_detections

RELEASE = Path(__file__).with_name("1.0.0")
STORED = RELEASE / "detection"


@pytest.fixture
def repeated(command, tmp_path):
    """A copy of the stored folder, after the command that wrote it has run into it again."""
    folder, models = shutil.copytree(STORED, tmp_path / "found"), RELEASE / "models"
    status, _, errors = command(
        "detect",
        models / "default.eegclf",
        models / "simulated.edf",
        "--out",
        folder,
        "--overwrite",
    )
    assert status == 0, errors
    return folder


def test_the_same_command_gives_the_same_windows_and_alarms(repeated):
    then = pd.read_csv(STORED / "windows.csv")
    pd.testing.assert_frame_equal(pd.read_csv(repeated / "windows.csv"), then, atol=1e-3)
    columns = ["onset", "duration", "eventType", "dateTime", "recordingDuration"]
    tables = [pd.read_csv(path / "simulated_events.tsv", sep="\t") for path in (repeated, STORED)]
    pd.testing.assert_frame_equal(*(table[columns] for table in tables))


def test_the_manifest_keeps_its_keys(repeated):
    now, then = (json.loads((path / "detection.json").read_bytes()) for path in (repeated, STORED))
    assert now.keys() >= then.keys() - {"identity"}  # That was never a documented key.
    assert now["recordings"][0].items() >= then["recordings"][0].items()


def test_its_table_can_be_scored():
    [patient] = score_folders(STORED, STORED).patients.to_dict("records")
    assert patient["event_sensitivity"] == 1


def test_it_opens_whole():
    found = read_detections(STORED)
    detection = found["simulated.edf"]
    assert (found.model, detection.events, detection.window) == ("default", ((10, 20),), 10)
    assert (str(detection.start), detection.simulated) == ("2021-03-01 00:00:00", True)
    assert detection.windows["score"].round(3).tolist() == [-1.338, 0.749]
    assert found.alarms["strength"].round(3).tolist() == [0.749]
    assert (detection.path, detection.rule, found.model_file) == (None, None, None)
