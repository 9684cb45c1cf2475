import json
import shutil
import socket
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest

import eegclf
from eegclf.alarms._rule import Alarm
from eegclf.datasets import simulate
from eegclf.models import Explanation
from eegclf.recordings import PAIRS, open_recording
from eegclf.recordings._samples import SampleReader
from eegclf.review._api import Action, Api, Query
from eegclf.review._editing import Edit
from eegclf.review._opening import open_review
from eegclf.review._queue import ScoreTrack
from eegclf.review._server import listen
from eegclf.review._signals import read_shown, shown_sfreq, spectrogram_tile
from tests.models.synthetic import eeg
from tests.recordings.files import (
    ELECTRODES,
    bipolar,
    make_eeg,
    make_raw,
    traces,
    write_edf,
    write_edf_with_gap,
)
from tests.review.station import Server, reviewing, reviewing_in_a_process, saved, theta
from tests.stays.ward import write

RELEASE = Path(__file__).parents[1] / "releases" / "1.0.0"
MODEL = RELEASE / "models" / "default.eegclf"
EEG = make_eeg()


def open_session(*arguments, **options):
    return open_review(*arguments, **options).session


def rows(content, n_channels):
    return np.frombuffer(content, "<f4").reshape(n_channels, -1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    (root / "eeg").mkdir()
    write_edf_with_gap(root / "eeg" / "a-gap.edf", EEG)
    write_edf(root / "eeg" / "b-pairs.edf", dict(zip(PAIRS, bipolar(EEG), strict=True)))
    against_cz = {name: values - EEG["Cz"] for name, values in EEG.items() if name != "Cz"}
    write_edf(root / "eeg" / "c-cz.edf", traces(against_cz, "EEG {}-Cz"))
    eegclf.detect(root / "eeg", MODEL, out=root / "found", jobs=1)
    return root / "found"


@pytest.fixture(scope="module")
def server(folder):
    with reviewing_in_a_process(folder) as running:
        yield running


@pytest.fixture
def moved(tmp_path):
    """A detection of two patients' files of one name and length, whose folder was then renamed."""
    for seed, patient in enumerate(("p1", "p2")):
        (tmp_path / "eeg" / patient).mkdir(parents=True)
        write_edf(tmp_path / "eeg" / patient / "night.edf", make_eeg(seed=seed))
    eegclf.detect(tmp_path / "eeg", MODEL, out=tmp_path / "found", jobs=1)
    (tmp_path / "eeg").rename(tmp_path / "archive")
    return tmp_path


def test_the_server_listens_on_the_loopback_address_alone(server):
    connections = psutil.Process(server.process.pid).net_connections()
    assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("path", ["", "main.js", "api/state", "api/samples?file=a-gap.edf"])
def test_nothing_is_served_without_the_token(server, path):
    root = f"http://{urlsplit(server.address).netloc}/"
    assert server.call("GET", path).ok
    for address in (root, f"{root}wrong/", f"{root}é/", server.address[:-2] + "/"):
        assert Server(address).call("GET", path).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.invalid"},
        {"Host": "localhost.other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(server, folder, headers):
    assert server.call("GET", "api/state", headers=headers).status_code == 403
    assert server.call("POST", "api/export", headers=headers).status_code == 403
    assert not (folder / "reviewed").exists()


def test_a_port_that_ssh_forwards_is_served(server):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert server.call("GET", "api/state", headers=headers).ok


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("api/samples?file=other.edf", 404),
        ("api/samples?file=../eeg/a-gap.edf", 404),
        ("..%2F_server.py", 404),
        ("api/samples?file=a-gap.edf&count=999999999", 400),
        ("api/samples?file=a-gap.edf&first=-5", 400),
        ("api/explanation?file=a-gap.edf&start=NaN", 400),
        ("api/samples?file=b-pairs.edf&kind=electrodes", 400),
    ],
)
def test_only_the_listed_recordings_are_served_and_in_bounded_pieces(server, path, status):
    assert server.call("GET", path).status_code == status


@pytest.mark.parametrize(
    "body",
    [
        b"not JSON",
        b"[1]",
        b'{"offsets": {"a-gap.edf": 0}, "edits": [{"stretch": [9, 3], "verdict": "seizure"}]}',
        b'{"offsets": {"a-gap.edf": 0}, "edits": [{"stretch": [9, 999], "verdict": "seizure"}]}',
        b'{"offsets": {"other.edf": 0}, "edits": [{"stretch": [3, 9], "verdict": "seizure"}]}',
        b'{"edits": [{"stretch": [3, 9], "verdict": "seizure"}]}',
    ],
    ids=["text", "list", "backwards", "past the end", "another file", "no file"],
)
def test_a_malformed_verdict_is_refused_and_changes_nothing(server, folder, body):
    before = (folder / "review.json").read_bytes()
    assert server.call("POST", "api/act", data=body).status_code == 400
    assert (folder / "review.json").read_bytes() == before


def test_a_tab_that_is_behind_changes_only_the_field_that_it_edited(server, folder):
    for edit in ({"verdict": "seizure"}, {"onset": 4}, {"note": "chewing"}):
        body = {"offsets": {"c-cz.edf": 0}, "edits": [{"id": "v", "stretch": [2, 9], **edit}]}
        assert server.call("POST", "api/act", json=body).ok
    (verdict,) = saved(folder, "c-cz.edf")["verdicts"]
    assert (verdict["onset"], verdict["note"]) == (4, "chewing")


def test_samples_lie_at_their_time_and_a_gap_is_empty(server):
    before = rows(server.get("samples?file=a-gap.edf&first=1792&count=256"), 18)  # 14 to 16 s
    after = rows(server.get("samples?file=a-gap.edf&first=12672&count=256"), 18)  # 99 to 101 s
    assert np.isnan(before[:, 128:]).all()
    assert np.isnan(after[:, :128]).all()
    recorded = np.hstack([before[:, :128], after[:, 128:]])
    np.testing.assert_allclose(recorded, bipolar(EEG)[:, 14 * 128 : 16 * 128], atol=0.001)


@pytest.mark.parametrize(("file", "reference"), [("a-gap.edf", 0), ("c-cz.edf", EEG["Cz"][:128])])
def test_electrodes_are_offered_against_their_common_reference(server, file, reference):
    names = server.get(f"file?file={file}")["channels"]["electrodes"]
    assert sorted(names) == sorted(ELECTRODES)
    samples = rows(server.get(f"samples?file={file}&kind=electrodes&count=128"), 19)
    np.testing.assert_allclose(samples, [EEG[name][:128] - reference for name in names], atol=0.001)


def test_a_file_of_pairs_offers_no_electrodes(server):
    assert server.get("file?file=b-pairs.edf")["channels"]["electrodes"] == []


def test_the_spectrogram_shows_a_rhythm_on_its_side_at_its_time_and_frequency():
    eeg, times = make_eeg(), np.arange(30 * 128) / 128
    eeg["T8"] = eeg["T8"] + 5000 + 100 * np.sin(2 * np.pi * 6 * times) * (times // 2 == 5)
    tile = spectrogram_tile(open_recording(make_raw(eeg)), 0)
    column, side, row = np.unravel_index(tile.argmax(), tile.shape)
    assert (2 * column, side, (row + 1) / 2) == (10, 1, 6.0)
    # Two of eight pairs hold 100²/2 µV², which a Hann window of 2 s spreads over 0.75 Hz.
    assert tile.max() / 255 * 50 - 10 == pytest.approx(10 * np.log10(5000 / 4 / 0.75), abs=0.7)
    assert tile[:15].all()
    assert not tile[15:].any()


def test_a_spike_outlasts_the_thinning_of_a_fast_recording():
    eeg = make_eeg(seconds=4, sfreq=4096)
    eeg["Fp1"][8192 : 8192 + 82] -= 500 * np.bartlett(82)  # 20 ms
    recording = open_recording(make_raw(eeg, sfreq=4096))
    trace = read_shown(recording, 0, 4096)[0]
    assert trace.argmin() / shown_sfreq(recording) == pytest.approx(2.01, abs=0.002)
    assert trace.min() < -450


def test_near_misses_come_highest_first_over_a_stay_and_keep_away_from_alarms():
    def scores(peaks, items):
        judged = np.full(60, -2.0)
        judged[list(peaks)] = list(peaks.values())
        return ScoreTrack(np.arange(60) * 10.0, 10.0, judged, np.zeros(60), {"alarm": items})

    first = scores({5: 1, 6: -0.1, 30: -0.5, 31: -0.6, 50: np.nan}, [Alarm(50, 60, 50, 1)])
    second = scores({9: 3, 40: -0.2}, [Alarm(90, 100, 90, 3)])
    stay = ScoreTrack.joined([(0, first), (600, second)])
    assert stay.stretches("alarm") == [(50, 60), (690, 700)]
    assert [item[:2] for item in stay.near_misses()][:2] == [(1000, 1010), (300, 320)]


def test_moved_recordings_are_asked_for_once(moved, command):
    status, _, error = command("review", moved / "found", "--no-browser")
    assert status == 2
    assert "--data" in error
    assert "p1/night.edf" in error
    for data in (moved / "archive", None):
        session = open_session(moved / "found", data=data)
        paths = {shown.name: shown.source.path for shown in session.recordings}
        assert paths == {
            f"{p}/night.edf": moved / "archive" / p / "night.edf" for p in ("p1", "p2")
        }


def test_another_patients_file_never_stands_in_for_a_missing_one(moved):
    shutil.rmtree(moved / "archive" / "p1")
    session = open_session(moved / "found", data=moved / "archive")
    assert [shown.name for shown in session.recordings] == ["p2/night.edf"]
    assert "p1/night.edf" in session.notes[0]


@pytest.mark.parametrize("data", ["eeg", "archive"])
def test_another_recording_of_the_same_length_and_date_is_not_reviewed(moved, data):
    for seed, patient in enumerate(("p1", "p2"), 5):
        (moved / data / patient).mkdir(parents=True, exist_ok=True)
        write_edf(moved / data / patient / "night.edf", make_eeg(seed=seed))
    with pytest.raises(eegclf.InputError, match="was another recording"):
        open_session(moved / "found", data=None if data == "eeg" else moved / data)


def test_an_old_folder_knows_a_replaced_recording_by_its_review(tmp_path):
    folder = shutil.copytree(RELEASE.with_name("1.1.0") / "detection", tmp_path / "found")
    (tmp_path / "eeg").mkdir()
    path = Path(shutil.copy(RELEASE / "models/simulated.edf", tmp_path / "eeg"))
    assert open_session(folder, data=path.parent).store.read().recordings[path.name].seizures()
    path.write_bytes(path.read_bytes()[:-3000] + path.read_bytes()[-6000:-3000])
    with pytest.raises(eegclf.InputError, match="was another recording"):
        open_session(folder, data=path.parent)


def test_an_old_folder_shows_each_patients_stay_and_mixes_none(tmp_path):
    folder = shutil.copytree(RELEASE.with_name("1.1.0") / "detection", tmp_path / "found")
    (folder / "review.json").unlink()
    content = json.loads((folder / "detection.json").read_text())
    [stored], files = content["recordings"], {"anna/a.edf": 0, "anna/b.edf": 320, "bert/a.edf": 0}
    content["recordings"] = []
    for seed, (name, at) in enumerate(files.items()):
        write(path := tmp_path / "eeg" / name, eeg(20, [], sfreq=128, seed=seed), at)
        start = str(open_recording(path).start)
        content["recordings"].append(stored | {"file": name, "path": str(path), "start": start})
    (folder / "detection.json").write_text(json.dumps(content))
    windows = pd.read_csv(folder / "windows.csv")
    pd.concat(windows.assign(file=name) for name in files).to_csv(
        folder / "windows.csv", index=False
    )
    np.save(folder / "judged.npy", np.tile(np.load(folder / "judged.npy"), len(files)))
    assert open_session(folder).patients == {
        "anna": {"anna/a.edf": 0, "anna/b.edf": 320},
        "bert": {"bert/a.edf": 0},
    }


def test_faulty_labels_do_not_hide_a_recording(moved):
    (moved / "archive/labels.csv").write_text("file,onset,duration\np1/night.edf,999,5\n")
    session = open_session(moved / "found", data=moved / "archive")
    assert len(session.recordings) == 2
    assert "999" in session.notes[0]


def test_a_folder_of_release_1_0_0_opens_with_its_data_and_explains_with_its_model(
    tmp_path, command
):
    folder = shutil.copytree(RELEASE / "detection", tmp_path / "found")
    status, _, error = command("review", folder, "--no-browser")
    assert status == 2
    assert "does not say where" in error
    assert "--data" in error

    def scoring(model):
        return open_session(folder, data=RELEASE / "models", model=model).scorings[0]

    assert [(item.start, item.end) for item in scoring(None).scores()[0].items["alarm"]] == [
        (10, 20)
    ]
    assert scoring(MODEL).explain(0, 10.0).score == pytest.approx(0.748766, abs=1e-4)
    for model, reason in ((None, "Name it"), (MODEL.with_stem("svm-rbf"), "another score")):
        with pytest.raises(eegclf.InputError, match=reason):
            scoring(model).explain(0, 10.0)


@pytest.mark.parametrize("localised", [True, False])
def test_shares_that_are_noise_give_way_to_the_pairs_that_stand_out(tmp_path, localised):
    path = write_edf(tmp_path / "night.edf", EEG | {"T8": EEG["T8"] + theta(30)})
    eegclf.detect(path, MODEL, out=tmp_path / "found", jobs=1)
    opened = open_review(tmp_path / "found")
    session = opened.session
    why = Explanation(1.0, (), PAIRS[:3], (0.3, 0.6, 0.1), None, localised)
    scoring = replace(session.scorings[0], explain=lambda *_: why)
    opened.session = replace(session, scorings=[scoring])
    answer = Api(opened, str).explanation(Query(file="night.edf", start=10))
    assert (answer["shares"], set(answer["louder"])) == (
        ([("F7-T7", 0.6), ("Fp1-F7", 0.3)], set()) if localised else ([], {"F8-T8", "T8-P8"})
    )


def test_a_run_folder_queues_each_models_misses_and_false_alarms(tmp_path):
    simulate(tmp_path / "eeg", patients=2, hours=0.2, sfreq=64)
    out = tmp_path / "results"
    models = ["svm-rbf", "knn-euclidean"]
    settings = {"models": models, "cv": "cross-patient", "merge_gap": 0}
    eegclf.run(eegclf.Experiment(data=tmp_path / "eeg", out=out, **settings), jobs=1)
    alarms, seizures = (pd.read_csv(out / f"{name}.csv") for name in ("alarms", "seizures"))
    wrong = [
        *alarms.query("true_alarm == 0").assign(kind="false-alarm").to_dict("records"),
        *seizures.query("status == 'missed'").assign(kind="missed").to_dict("records"),
    ]
    assert wrong
    api = Api(open_review(out), str)
    states = {
        (model, patient): api.state(Query(patient=patient, scoring=number))
        for number, model in enumerate(
            name.partition(",")[0] for name in api.state(Query())["scorings"]
        )
        for patient in ("sim01", "sim02")
    }
    offsets = {file["name"]: file["offset"] for one in states.values() for file in one["files"]}
    queued = {
        (model, row["file"], row["kind"], row["end"] - offsets[row["file"]])
        for (model, _), state in states.items()
        for row in state["rows"]
        if row["kind"] in ("missed", "false-alarm")
    }
    assert queued == {(row["model"], row["file"], row["kind"], row["end"]) for row in wrong}
    with pytest.raises(eegclf.InputError, match="cannot be searched for look-alikes"):
        api.alike(Query(file=wrong[0]["file"], start=0, end=20))

    # Finished under either model, a recording stays complete through a restart.
    for number, ((_, patient), state) in enumerate(states.items()):
        query, file = Query(patient=patient, scoring=number // 2), state["files"][-1]
        axis = {one["name"]: one["offset"] for one in state["files"]}
        false = [row for row in state["rows"] if row["kind"] == "false-alarm"]
        edits = [Edit(stretch=(row["start"], row["end"]), verdict="normal") for row in false]
        (out / "review.json").unlink()
        api = Api(open_review(out), str)
        for action in ({"edits": edits}, {"finish": (0, file["offset"] + file["duration"])}):
            api.act(query, Action(offsets=axis, **action))
        recordings = open_session(out).store.read().recordings
        assert not any(recordings[name].unlabelled() for name in axis)

    (out / "review.json").unlink()
    path = tmp_path / "eeg" / file["name"]
    path.write_bytes(path.read_bytes()[:-3000] + path.read_bytes()[-6000:-3000])
    with pytest.raises(eegclf.InputError, match="was another recording"):
        open_review(out)


def test_a_run_of_phases_on_two_pairs_is_read_as_seizure_or_not_in_every_channel(tmp_path):
    two, rows = ("F7-T7", "T7-P7"), ["file,patient,onset,duration"]
    (tmp_path / "eeg").mkdir()
    for seed, names in enumerate((ELECTRODES, ("F7", "T7", "P7"))):
        eeg = make_eeg(400, seed=seed)
        # A rhythm fills the first seizure, and comes again at 100 s. The second seizure has none.
        times = np.arange(400 * 128) / 128
        rhythm = 300 * np.sin(2 * np.pi * 4 * times) * np.isin(times // 20, [1, 2, 5])
        eeg["T7"] = eeg["T7"] + rhythm
        write_edf(tmp_path / f"eeg/{seed}.edf", {name: eeg[name] for name in names}, records=400)
        rows += [f"{seed}.edf,p{seed},20,40", f"{seed}.edf,p{seed},380,10"]
    (tmp_path / "eeg/labels.csv").write_text("\n".join(rows))
    settings = {"models": "svm-rbf", "cv": "cross-patient", "task": "phase", "pairs": two}
    experiment = eegclf.Experiment(data=tmp_path / "eeg", out=tmp_path / "results", **settings)
    eegclf.run(experiment, jobs=1)
    session = open_session(tmp_path / "results")
    assert [shown.source.recording.pairs for shown in session.recordings] == [two, two]
    assert [shown.source.whole.pairs for shown in session.recordings] == [PAIRS, two]
    for scores in session.scorings[0].scores():
        assert [
            (kind, item.start, item.end, scores.predicted[item.peak] == "seizure")
            for kind, items in scores.items.items()
            for item in items
        ] == [
            ("caught", 20, 60, True),
            ("false-alarm", 100, 120, True),
            ("missed", 380, 390, False),
        ]


def test_bare_recordings_are_scored_on_the_chosen_pairs_and_shown_whole(folder, tmp_path, command):
    out = tmp_path / "found"
    with reviewing(folder.parent / "eeg/a-gap.edf", "--pairs", "left", "--out", out) as server:
        facts = server.get("file?file=a-gap.edf")
        assert (facts["scoredPairs"], facts["channels"]["pairs"]) == ([*PAIRS[:8]], [*PAIRS])
        assert len(facts["channels"]["electrodes"]) == len(ELECTRODES)
        # An explanation is refused unless it arrives at the stored score.
        assert "reason" not in server.get("explanation?file=a-gap.edf&start=0")
    status, _, error = command("review", out, "--pairs", "right", "--no-browser")
    assert status == 2
    assert "Leave --pairs out" in error


def test_a_bare_recording_is_reviewed_again_without_scoring(folder, tmp_path, command, monkeypatch):
    monkeypatch.setattr("eegclf.review._server.serve", lambda *_, **__: None)
    path = Path(shutil.copy(folder.parent / "eeg/a-gap.edf", tmp_path))
    arguments = ("review", path, "--model", MODEL, "--out", tmp_path / "found", "--jobs", 1)
    assert command(*arguments)[0] == 0
    monkeypatch.delattr(SampleReader, "read_into")  # Nothing can be scored without samples.
    assert command(*arguments)[0] == 0


def test_a_long_stay_opens_only_the_files_that_are_needed(tmp_path):
    for hour in range(9):
        write(
            tmp_path / f"eeg/p/{hour}.edf",
            eeg(30, sfreq=128, seed=hour),
            3600 * hour,
            marks=[(8, 20, "seizure")],
        )
    eegclf.detect(tmp_path / "eeg", MODEL, out=tmp_path / "found", jobs=1)
    opened = open_review(tmp_path / "found")
    api, sources = Api(opened, str), [shown.source for shown in opened.session.recordings]
    offsets = {file["name"]: file["offset"] for file in api.state(Query())["files"]}
    assert not any(source.opened or "recording" in vars(source) for source in sources)
    edit = Edit(stretch=(3610, 3620), verdict="seizure")
    state = api.act(Query(), Action(offsets=offsets, edits=[edit]))["state"]
    assert (state["known"], state["verdicts"][0].stretch) == (
        [(3608, 3628, "seizure")],
        (3608, 3628),
    )
    state = api.act(Query(), Action(offsets=offsets, finish=(0, 40_000)))["state"]
    assert len(state["labels"]["seizure"]) == 9


def test_a_result_folder_of_release_1_0_0_asks_for_its_data(tmp_path, command):
    folder = shutil.copytree(RELEASE / "results", tmp_path / "results")
    status, _, error = command("review", folder, "--no-browser")
    assert status == 2
    assert "--data" in error
    simulate(tmp_path / "eeg", patients=2, hours=0.2, sfreq=64)
    items = open_session(folder, data=tmp_path / "eeg").scorings[0].scores()[1].items
    assert [item[:2] for item in items["missed"]] == [(92, 137)]
    # It has no digest, but knows that this one began an hour later.
    (folder / "review.json").unlink()
    path = tmp_path / "eeg/sim01/sim01_01.edf"
    content = path.read_bytes()
    path.write_bytes(content[:176] + b"%02d" % (int(content[176:178]) + 1) + content[178:])
    assert (
        "sim01_01.edf was another recording" in open_session(folder, data=tmp_path / "eeg").notes[0]
    )


def test_a_connection_sends_short_answers_without_delay():
    with listen() as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_port_in_use_is_refused_before_any_detection(folder, tmp_path, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        arguments = (folder.parent / "eeg", "--out", tmp_path / "new", "--port", port)
        status, _, error = command("review", *arguments, "--no-browser")
    assert status == 2
    assert "--port" in error
    assert not (tmp_path / "new").exists()
