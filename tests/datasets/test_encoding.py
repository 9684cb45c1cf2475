"""A local code page is read when it is named, and never guessed."""

import json

import numpy as np
import pytest

from eegclf.errors import InputError
from eegclf.experiments import Experiment
from eegclf.recordings import PAIRS, ReadOptions, open_recording
from tests.datasets.files import entries, problem, write_edf, write_text
from tests.recordings.files import make_eeg, write_brainvision, write_nihon_kohden

WORDS = {"gbk": "发作", "big5": "發作", "cp932": "発作", "cp949": "발작", "cp1251": "приступ"}


def local_edf(path, text, encoding):
    written = text.encode(encoding)
    write_edf(path, 30, marks=[(6, 13, "~" * len(written))])
    marked = b"\x14%b\x14"
    path.write_bytes(path.read_bytes().replace(marked % (b"~" * len(written)), marked % written))
    return path


@pytest.mark.parametrize(("encoding", "word"), WORDS.items())
def test_annotations_are_read_in_the_named_code_page(tmp_path, eegclf, encoding, word):
    path = local_edf(tmp_path / "a.edf", word, encoding)
    command = ("inspect", path, "--json", "--quick", "--seizure-pattern", word)
    (named,) = json.loads(eegclf(*command, "--encoding", encoding).out)["recordings"]
    assert (named["seizures"], named["notes"]) == ([[6, 19]], [])
    (unnamed,) = json.loads(eegclf(*command).out)["recordings"]
    assert unnamed["seizures"] is None
    assert "--encoding" in unnamed["notes"][0]


@pytest.mark.parametrize("text", ["Augen geöffnet", "été", "Größe", "±50 µV", "38°", "闭眼"])
def test_text_that_is_read_right_gets_no_note(tmp_path, text):
    assert entries(write_edf(tmp_path / "a.edf", 9, marks=[(6, 1, text)]))["a.edf"].notes == ()


def test_a_word_that_is_utf8_by_chance_is_read_in_the_code_page(tmp_path):
    path = local_edf(tmp_path / "a.edf", "医", "gbk")
    assert open_recording(path, ReadOptions(encoding="gbk")).annotations[0].text == "医"


def test_persyst_comments_are_read_in_the_named_code_page(tmp_path):
    noise = np.random.default_rng(0).integers(-300, 300, (640, 18), dtype="<i2")
    noise.tofile(tmp_path / "a.dat")
    info = "File=a.dat\nSamplingRate=64\nCalibration=0.2\nWaveformCount=18\nDataType=0"
    channels = "\n".join(f"{pair}={n}" for n, pair in enumerate(PAIRS, start=1))
    text = f"[FileInfo]\n{info}\n[ChannelMap]\n{channels}\n[Comments]\n1,5,0,0,発作\n"
    path = write_text(tmp_path / "a.lay", text, "cp932")
    assert open_recording(path, ReadOptions(encoding="cp932")).annotations[0].text == "発作"


@pytest.mark.parametrize("saved_as", ["gbk", "utf-8-sig", "utf-16"])
def test_a_label_table_follows_the_code_page_unless_it_has_a_byte_order_mark(tmp_path, saved_as):
    write_edf(tmp_path / "夜间.edf", 9)
    write_text(tmp_path / "labels.csv", "file,patient,onset,end\n夜间.edf,患者甲,1,5\n", saved_as)
    assert entries(tmp_path, read=ReadOptions(encoding="gbk"))["夜间.edf"].patient == "患者甲"


def test_a_label_table_that_is_not_in_the_named_encoding_is_refused(tmp_path):
    table = write_text(tmp_path / "labels.csv", "file,onset,end\n夜.edf,1,5\n")
    with pytest.raises(InputError, match=r"labels\.csv: its text is not in the encoding ascii"):
        entries(table, read=ReadOptions(encoding="ascii"))


def test_a_garbled_file_name_points_to_the_setting(tmp_path):
    table = write_text(tmp_path / "labels.csv", "file,onset,end\n夜间.edf,1,5\n", "gbk")
    assert "`encoding=`" in problem(table)


def test_bytes_that_the_code_page_lacks_are_refused_with_the_file(tmp_path):
    path = local_edf(tmp_path / "a.edf", "发作", "gbk")
    assert "a.edf: its text is not in the encoding ascii" in problem(
        path, read=ReadOptions(encoding="ascii")
    )


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13", "", "a\0"])
def test_an_unknown_encoding_is_refused_before_any_file_is_read(name):
    with pytest.raises(InputError, match="not a known text encoding"):
        Experiment(data="nowhere", encoding=name)


@pytest.mark.parametrize(("encoding", "word"), WORDS.items())
def test_brainvision_and_nihon_kohden_marks_are_read_in_the_code_page(tmp_path, encoding, word):
    marker = f"Comment,{word.encode(encoding).decode('latin-1')},{6 * 128 + 1},{13 * 128},0"
    write_brainvision(tmp_path / "a.vhdr", make_eeg(), markers=[marker])
    log = [(6, f"{word} onset".encode(encoding)), (19, f"{word} end".encode(encoding))]
    write_nihon_kohden(tmp_path / "b.EEG", make_eeg(seed=1), log=log)
    found = entries(tmp_path, read=ReadOptions(encoding=encoding), seizure_pattern=word)
    assert [entry.seizures for entry in found.values()] == [((6, 19),)] * 2


@pytest.mark.parametrize(
    ("recording", "name", "text"),
    [
        (
            "chb01_01.edf",
            "chb01-summary.txt",
            "File Name: chb01_01.edf\nNumber of Seizures in File: 1\n"
            "Seizure Start Time: 2 seconds\nSeizure End Time: 5 seconds\n",
        ),
        (
            "PN01-1.edf",
            "Seizures-list-PN01.txt",
            "File name: PN01-1.edf\nSeizure start time: 20.00.02\nSeizure end time: 20.00.05\n",
        ),
        ("a_s001_t000.edf", "a_s001_t000.tse", "version = tse_v1.0.0\n2 5 seiz 1\n"),
        ("eeg1.edf", "annotations_2017_A.csv", "1\n0\n0\n1\n1\n1\n0\n0\n0\n0\n"),
    ],
    ids=["CHB-MIT", "Siena", "TUH", "Helsinki"],
)
def test_the_databases_label_files_are_read_in_the_code_page(tmp_path, recording, name, text):
    write_edf(tmp_path / recording, 9)
    # Japanese keyboards type a space of their own.
    write_text(tmp_path / name, text.replace("\n", "\u3000\n"), "cp932")
    assert entries(tmp_path, read=ReadOptions(encoding="cp932"))[recording].seizures == ((2, 5),)
