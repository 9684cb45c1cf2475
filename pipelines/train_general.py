"""Train the bundled model: `general` with a neural network, on real windows and varied copies.

    python pipelines/train_general.py DATA eegclf/detector/bundled/general.eegclf [--seed N]

DATA holds the cohorts of `SHARES`. The alarm threshold comes from scores of people who were left
out of training. benchmarks/new_patients.py measures the same scores, and docs/model-card.md
describes the result.
"""

import argparse
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from pathlib import Path

import augmentation
import numpy as np
import pandas as pd
from augmentation import RATE
from scipy import fft
from sklearn.base import clone

from eegclf._core.arrays import Flags, Indices, Reals, Singles
from eegclf.alarms._rule import judge_scores
from eegclf.classifiers import KernelPart
from eegclf.classifiers._checked_svm import CheckedSVM
from eegclf.datasets import CohortOptions, load_cohort
from eegclf.detector._profile import SignalProfile
from eegclf.evaluation import AlarmRule
from eegclf.features._base import apply_stage
from eegclf.features._ictal import LINES, MACHINE, SUMMARY
from eegclf.models import Detector, preset
from eegclf.recordings import PAIRS, ReadOptions
from eegclf.training._compact import anonymous_profile, disjoint_groups
from eegclf.windows import read_windows
from eegclf.windows._cutting import cut_segments
from eegclf.windows._table import stay_rows
from eegclf.windows._usability import usable_windows, window_spectra

# Unlike in `general`, a steady line does not cap the score. The features remove the line, so a
# seizure beneath it still counts.
_CLASSIFIER = CheckedSVM(
    KernelPart("rbf", columns=SUMMARY, standardize=True),
    n_centres=250,
    C=3000.0,  # The weights sum to 1.
    familiar=SUMMARY,
    capped=(LINES[1], MACHINE[1]),
)
MODEL = replace(
    preset("general"),
    name="bundled",
    classifier=_CLASSIFIER,
    description="Strength, evolution and spread of a rhythm, RBF SVM and network; for new patients",
)
WINDOW, STEP = 10.0, 5.0
FOLDS = 6
RULE = AlarmRule(smoothing=2, background=MODEL.background, background_share=0.75)
"""The alarm rule, before `calibrate` gives it a threshold and a level to start from."""
FALSE_ALARMS_PER_DAY = 4.0
"""The threshold is the lowest that keeps to this, in the calm EEG of people left out."""
GAINS = (0.5, 1.0, 2.0)
"""Amplifiers differ in gain, so the threshold is set on that EEG at each of these."""
NOTE = "It ranks stretches of EEG for a person to review, and finding nothing rules nothing out."

# The share of the training weight that each cohort's seizures get, and its other windows.
SHARES = {
    "chbmit-excerpts": (0.24, 0.16),
    "chbmit-background": (0.0, 0.18),
    "siena-excerpts": (0.12, 0.2),
    "children-task": (0.0, 0.16),
    "dementia-rest": (0.0, 0.08),
    "depression-rest": (0.0, 0.06),
    "depression-tone": (0.0, 0.03),
    "bissau-headset": (0.0, 0.10),
}
_OWN_PAIRS = {"bissau-headset": ("F7-T7", "T7-P7", "P7-O1", "F8-T8", "T8-P8", "P8-O2")}
_POST_ICTAL_COHORT = "chbmit-excerpts"
_TRAINING_STEP = STEP / 2
_PATIENTS = ("chbmit-excerpts", "chbmit-background", "siena-excerpts")
# A window of those cohorts gets this many varied and this many mixed copies; any other, one varied.
_COPIES = 4
_BLOCK = 128


class Version(IntEnum):
    """What an example has made of its window."""

    REAL, VARIED, MIXED, DISCHARGE, TEST_SIGNAL = range(5)


_VERSION_SHARES = np.array([0.39, 0.31, 0.2, 0.08, 0.02])  # of the training weight


@dataclass(frozen=True)
class Corpus:
    """A window table, its windows as `augmentation` takes them, and their `window_spectra`.

    Besides the usual columns, `cover` is the share of a window that is seizure, `calm` marks those
    that are neither seizure nor its aftermath, and `scored` those that the bundled step gives.
    """

    table: pd.DataFrame
    windows: Reals
    spectra: Singles
    simulated: bool


@dataclass(frozen=True)
class Examples:
    """Features, (n, n_features), their labels, and each one's row of the corpus and `Version`.

    `partners` are the rows that they were mixed with, or else their own.
    """

    features: Reals
    labels: Indices
    rows: Indices
    partners: Indices
    versions: Indices


def read_corpus(data: Path) -> Corpus:
    """The usable windows of all cohorts."""
    tables, blocks, spectra, simulated = [], [], [], False
    for cohort in SHARES:
        options = CohortOptions(read=ReadOptions(pairs=_OWN_PAIRS.get(cohort, ())))
        for entry in load_cohort(data / cohort, options).entries:
            recording = entry.recording
            table = cut_segments(recording.segments, window=WINDOW, step=_TRAINING_STEP)
            # The rule runs on every other row, and would take each skipped one for a break.
            table = table.drop(columns=["link", "position"])
            windows = read_windows(recording, table["start"])
            usable = usable_windows(windows, recording.sfreq)
            spectrum = window_spectra(windows, recording.sfreq)
            cover = np.zeros(len(table))
            for onset, end in entry.seizures or ():
                cover += table["end"].clip(onset, end) - table["start"].clip(onset, end)
            table = table.assign(
                cohort=cohort,
                patient=entry.patient,
                file=f"{cohort}/{entry.file}",
                cover=np.round(cover / WINDOW, 6),
                scored=table.groupby("segment").cumcount() % 2 == 0,
            )
            tables.append(table[usable])
            blocks.append(_resampled(windows[usable], recording.pairs))
            spectra.append(spectrum[usable])
            simulated |= recording.simulated
    table = pd.concat(tables, ignore_index=True)
    table["label"] = (table["cover"] >= 0.5).astype(int)
    table["calm"] = (table["cover"] == 0) & (table["cohort"] != _POST_ICTAL_COHORT)
    return Corpus(table, np.concatenate(blocks), np.concatenate(spectra), simulated)


def _resampled(windows: Reals, pairs: tuple[str, ...]) -> Reals:
    """At `RATE`, on all pairs. Cropping a cosine transform leaves the features' band as it is."""
    n_times = round(WINDOW * RATE)
    spectra = np.zeros((len(windows), len(PAIRS), n_times), np.float32)
    places = [PAIRS.index(pair) for pair in pairs]
    spectra[:, places, 1:] = fft.dct(windows, norm="forward")[..., 1:n_times]
    resampled: Reals = fft.idct(spectra, norm="forward")
    return resampled


def features_of(windows: Reals) -> Reals:
    """The model's features of windows at `RATE`."""
    return apply_stage(MODEL.features, windows.astype(np.float32), sfreq=RATE, ch_names=PAIRS)


def varied(
    corpus: Corpus, rows: Indices, partners: Indices, version: Version, rng: np.random.Generator
) -> Reals:
    """The features of that version of each of these windows."""
    labels, parts = corpus.table["label"].to_numpy(), []
    for block in np.array_split(np.arange(len(rows)), 1 + len(rows) // _BLOCK):
        windows = corpus.windows[rows[block]]
        seizure = (labels[rows[block]] == 1) | (version == Version.DISCHARGE)
        if version == Version.MIXED:
            windows = augmentation.mix(windows, corpus.windows[partners[block]], rng)
        windows = augmentation.drop_pairs(windows, rng)
        if version == Version.DISCHARGE:
            windows = augmentation.add_discharge(windows, rng)
        windows = augmentation.other_pace(windows, rng)
        windows = augmentation.more_theta(windows, seizure, rng)
        windows = augmentation.paroxysms(windows, seizure, rng)
        windows = augmentation.add_patterns(windows, seizure, rng)
        windows = augmentation.other_amplifier(windows, rng)
        if version == Version.TEST_SIGNAL:
            windows = augmentation.add_test_signal(windows, rng)
        parts.append(features_of(windows))
    return np.concatenate(parts)


def calm_partners(table: pd.DataFrame, rows: Indices, rng: np.random.Generator) -> Indices:
    """For each row, a calm window with the whole montage, from the row's own fold."""
    folds, partners = patient_folds(table), rows.copy()
    offered = (table["calm"] & ~table["cohort"].isin(_OWN_PAIRS)).to_numpy()
    for fold in np.unique(folds[offered]):
        own = folds[rows] == fold
        partners[own] = rng.choice(np.flatnonzero(offered & (folds == fold)), own.sum())
    return partners


def make_examples(corpus: Corpus, seed: int) -> Examples:
    """Every window as it is, in order, and then the other versions."""
    table, rng = corpus.table, np.random.default_rng(seed)
    pure, of_patients = table["cover"].isin([0, 1]), table["cohort"].isin(_PATIENTS)
    calm, real = np.flatnonzero(table["calm"] & table["scored"]), np.arange(len(table))
    made = {
        Version.VARIED: np.repeat(real, pure * np.where(of_patients, _COPIES, 1)),
        Version.MIXED: np.repeat(real, pure * of_patients * _COPIES),
        Version.DISCHARGE: np.concatenate([calm, *[real[table["calm"] & of_patients]] * 2]),
        Version.TEST_SIGNAL: calm[::3],
    }
    partners = made | {Version.MIXED: calm_partners(table, made[Version.MIXED], rng)}
    features = [features_of(corpus.windows)]
    features += [varied(corpus, made[version], partners[version], version, rng) for version in made]
    rows = np.concatenate([real, *made.values()])
    versions = np.repeat([Version.REAL, *made], [len(part) for part in features])
    labels = table["label"].to_numpy()[rows] | (versions == Version.DISCHARGE)
    mixed_with = np.concatenate([real, *partners.values()])
    return Examples(np.concatenate(features), labels, rows, mixed_with, versions)


def window_weights(table: pd.DataFrame) -> Reals:
    """`SHARES`, spread over patients by the square root of their windows. They sum to 1."""
    counts = table.groupby(["cohort", "label", "patient"])["label"].transform("size")
    weights = table["cover"].isin([0, 1]) / np.sqrt(counts)
    weights /= weights.groupby([table["cohort"], table["label"]]).transform("sum")
    shares = [SHARES[cohort][1 - label] for cohort, label in table[["cohort", "label"]].to_numpy()]
    weights = (weights * shares).fillna(0)
    return np.asarray(weights / weights.sum())


def fit(corpus: Corpus, examples: Examples, chosen: Flags, seed: int) -> CheckedSVM:
    """The classifier, fitted on the versions of the chosen windows alone."""
    table = corpus.table
    weights = np.zeros(len(table))
    weights[chosen] = window_weights(table[chosen])
    weights = weights[examples.rows] * chosen[examples.partners]
    kinds = pd.DataFrame({"row": examples.rows, "version": examples.versions})
    weights /= kinds.groupby(["row", "version"]).transform("size").to_numpy()
    weights *= (_VERSION_SHARES / np.bincount(examples.versions, weights))[examples.versions]
    classifier: CheckedSVM = clone(_CLASSIFIER).set_params(random_state=seed)
    groups = np.where(examples.rows == examples.partners, disjoint_groups(table)[examples.rows], -1)
    return classifier.fit(examples.features, examples.labels, weights, groups)


def patient_folds(table: pd.DataFrame) -> Indices:
    """Each window's fold. Patients take turns in the order of their cohorts and names."""
    return np.asarray(pd.factorize(table["patient"])[0] % FOLDS)


def fit_folds(corpus: Corpus, examples: Examples, seed: int) -> list[CheckedSVM]:
    """For each fold, a classifier that has met none of its patients."""
    folds = patient_folds(corpus.table)
    return [fit(corpus, examples, folds != fold, seed) for fold in range(folds.max() + 1)]


def held_out_scores(table: pd.DataFrame, features: Reals, classifiers: list[CheckedSVM]) -> Reals:
    """Each window's score from the classifier that has not met its patient."""
    folds, scores = patient_folds(table), np.zeros(len(table))
    for fold, classifier in enumerate(classifiers):
        scores[folds == fold] = classifier.decision_function(features[folds == fold])
    return scores


def hours(table: pd.DataFrame) -> float:
    """How long the segments of these windows last."""
    segments = table.groupby(["file", "segment"])
    return float((segments["end"].max() - segments["start"].min()).sum() / 3600)


def shipped_rule(
    corpus: Corpus, classifiers: list[CheckedSVM], chosen: Flags | bool = True
) -> AlarmRule:
    """`RULE`, calibrated on the chosen windows, or all, with classifiers that have not met them."""
    table = corpus.table
    rows = chosen & table["calm"] & table["scored"]
    features, tables, scores = np.zeros((len(table), classifiers[0].n_features_in_)), [], []
    for gain in GAINS:
        features[rows] = features_of(corpus.windows[rows] * gain)
        scores.append(held_out_scores(table, features, classifiers)[rows])
        tables.append(table[rows].assign(file=table["file"] + f" x{gain}"))
    calm = pd.concat(tables, ignore_index=True)
    return calibrate(calm, np.concatenate(scores), FALSE_ALARMS_PER_DAY * hours(calm) / 24)


def calibrate(table: pd.DataFrame, scores: Reals, most: float, rule: AlarmRule = RULE) -> AlarmRule:
    """`rule` with the lowest threshold at which held-out scores give `most` false alarms."""
    calm = (table["calm"] & table["scored"]).to_numpy()
    table, scores = table[calm].reset_index(drop=True), scores[calm]
    rule = replace(rule, background_level=float(np.median(scores)))
    levels = np.sort(judge_scores(rule, table, scores))[::-1].tolist()
    for level, lower in pairwise(levels):
        if len(false_alarms(replace(rule, threshold=lower), table, scores)) > most:
            return replace(rule, threshold=level)
    return replace(rule, threshold=levels[-1])


def false_alarms(rule: AlarmRule, calm: pd.DataFrame, scores: Reals) -> list[str]:
    """The file of each alarm that these scores of calm windows raise."""
    files, columns = [], [calm[name].to_numpy() for name in ("start", "end", "segment", "file")]
    for rows in (stay.rows for stay in stay_rows(calm)):
        starts, ends, segments, file = (column[rows] for column in columns)
        files += [file[0]] * len(rule.events(starts, ends, scores[rows], segments))
    return files


def as_detector(corpus: Corpus, classifier: CheckedSVM, rule: AlarmRule) -> Detector:
    """A detector that holds nothing of any one window or patient."""
    table = corpus.table
    # It has met every window at other gains too, so those are no cause for a warning.
    gains = (1 / augmentation.GAIN, 1.0, augmentation.GAIN)
    profile = SignalProfile.from_spectra([corpus.spectra * np.float32(gain**2) for gain in gains])
    return Detector(
        model=MODEL,
        classifier=classifier,
        pairs=PAIRS,
        window=WINDOW,
        step=STEP,
        rule=rule,
        training=table.iloc[:0][["patient", "file", "start", "label"]],
        profile=anonymous_profile(profile, table),
        simulated=corpus.simulated,
        notes=(NOTE,),
    )


def main() -> None:
    """Train, calibrate and save."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.data)
    table, examples = corpus.table, make_examples(corpus, arguments.seed)
    rule = shipped_rule(corpus, fit_folds(corpus, examples, arguments.seed))
    classifier = fit(corpus, examples, np.ones(len(table), bool), arguments.seed)
    as_detector(corpus, classifier, rule).save(arguments.out)
    print(
        f"{arguments.out}: {len(table):,} windows of {table['patient'].nunique()} people, "
        f"{len(classifier.centres_)} centres, threshold {rule.threshold:.2f}"
    )


if __name__ == "__main__":
    main()
