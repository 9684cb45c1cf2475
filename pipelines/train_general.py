"""Train the bundled model: the preset `general`, compact, on real windows and varied copies.

    python pipelines/train_general.py DATA eegclf/detector/bundled/general.eegclf [--seed N]

DATA holds chbmit-excerpts, chbmit-background, siena-excerpts and children-task. The alarm
threshold comes from scores of patients who were left out of training. benchmarks/new_patients.py
measures the same scores, and docs/model-card.md describes the result.
"""

import argparse
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import augmentation
import numpy as np
import pandas as pd
from augmentation import RATE, Array
from numpy.typing import NDArray
from scipy import fft

from eegclf.alarms._rule import judge_scores
from eegclf.classifiers import CompactSVM
from eegclf.datasets import load_cohort
from eegclf.detector._profile import SignalProfile
from eegclf.evaluation import AlarmRule
from eegclf.features._base import apply_stage
from eegclf.models import Detector, preset
from eegclf.recordings import PAIRS
from eegclf.training._compact import anonymous_profile, compact_model, disjoint_groups
from eegclf.windows import read_windows
from eegclf.windows._cutting import cut_segments
from eegclf.windows._table import stay_rows
from eegclf.windows._usability import assess_windows

Mask = NDArray[np.bool_]

MODEL = compact_model(preset("general"))
WINDOW, STEP = 10.0, 5.0
FOLDS = 6
RULE = AlarmRule(smoothing=2, background=MODEL.background, background_share=0.75)
"""The alarm rule, before `calibrate` gives it a threshold and a level to start from."""
FALSE_ALARMS = 3
"""In all the calm EEG of patients left out. The threshold is the one that allows this many."""
NOTE = "It ranks stretches of EEG for a person to review, and finding nothing rules nothing out."

# The share of the training weight that each cohort's seizures get, and its other windows.
SHARES = {
    "chbmit-excerpts": (0.24, 0.07),
    "chbmit-background": (0.0, 0.18),
    "siena-excerpts": (0.09, 0.12),
    "children-task": (0.0, 0.30),
}
_POST_ICTAL_COHORT = "chbmit-excerpts"
_TRAINING_STEP = STEP / 2
_COPIES = 4
_REAL_WEIGHT = 2.0  # of a window as it is, against one copy
_TOTAL_WEIGHT = 500.0  # the SVM's C, summed over all examples
_CENTRES = 250
_BLOCK = 256


@dataclass(frozen=True)
class Corpus:
    """A window table, its windows as `augmentation` takes them, and their `assess_windows` spectra.

    Besides the usual columns, `cover` is the share of a window that is seizure, `calm` marks those
    that are neither seizure nor its aftermath, and `scored` those that the bundled step gives.
    """

    table: pd.DataFrame
    windows: Array
    spectra: NDArray[np.float32]
    simulated: bool


@dataclass(frozen=True)
class Examples:
    """Features, (n, n_features), their labels, and the corpus's row that each is a version of."""

    features: Array
    labels: NDArray[np.intp]
    rows: NDArray[np.intp]


def read_corpus(data: Path) -> Corpus:
    """The usable windows of the four cohorts."""
    tables, blocks, spectra, simulated = [], [], [], False
    for cohort in SHARES:
        for entry in load_cohort(data / cohort).entries:
            recording = entry.recording
            table = cut_segments(recording.segments, window=WINDOW, step=_TRAINING_STEP)
            windows = read_windows(recording, table["start"])
            usable, spectrum = assess_windows(windows, recording.sfreq)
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


def _resampled(windows: Array, pairs: tuple[str, ...]) -> Array:
    """By the cosine transform that the features start from, so that they stay the same."""
    n_times = round(WINDOW * RATE)
    spectra = np.zeros((len(windows), len(PAIRS), n_times), np.float32)
    places = [PAIRS.index(pair) for pair in pairs]
    spectra[:, places, 1:] = fft.dct(windows, norm="forward")[..., 1:n_times]
    resampled: Array = fft.idct(spectra, norm="forward")
    return resampled


def features_of(windows: Array) -> Array:
    """The model's features of windows at `RATE`."""
    return apply_stage(MODEL.features, windows.astype(np.float32), sfreq=RATE, ch_names=PAIRS)


def varied(
    corpus: Corpus, rows: NDArray[np.intp], labels: NDArray[np.intp], rng: np.random.Generator
) -> Array:
    """The features of a varied copy of each of these windows; a calm one labelled 1 is made so."""
    made, parts = labels > corpus.table["label"].to_numpy()[rows], []
    for block in np.array_split(np.arange(len(rows)), 1 + len(rows) // _BLOCK):
        windows, seizure = corpus.windows[rows[block]], labels[block] == 1
        if made[block].any():
            windows[made[block]] = augmentation.add_discharge(windows[made[block]], rng)
        windows = augmentation.other_pace(windows, rng)
        windows = augmentation.more_theta(windows, seizure, rng)
        windows = augmentation.add_patterns(windows, seizure, rng)
        windows = augmentation.other_amplifier(windows, rng)
        parts.append(features_of(augmentation.drop_pairs(windows, rng)))
    return np.concatenate(parts)


def make_examples(corpus: Corpus, seed: int) -> Examples:
    """Every window as it is, in order; varied copies of those in one class; simulated seizures."""
    table, rng = corpus.table, np.random.default_rng(seed)
    own = table["label"].to_numpy()
    copies = np.tile(np.flatnonzero(table["cover"].isin([0, 1])), _COPIES)
    calm = np.flatnonzero(table["calm"] & table["scored"])
    rows, labels = np.append(copies, calm), np.append(own[copies], np.ones_like(calm))
    features = np.concatenate([features_of(corpus.windows), varied(corpus, rows, labels, rng)])
    return Examples(features, np.append(own, labels), np.append(np.arange(len(table)), rows))


def window_weights(table: pd.DataFrame) -> Array:
    """`SHARES`, spread over patients by the square root of their windows. They sum to 1."""
    counts = table.groupby(["cohort", "label", "patient"])["label"].transform("size")
    weights = table["cover"].isin([0, 1]) / np.sqrt(counts)
    weights /= weights.groupby([table["cohort"], table["label"]]).transform("sum")
    shares = [SHARES[cohort][1 - label] for cohort, label in table[["cohort", "label"]].to_numpy()]
    weights = (weights * shares).fillna(0)
    return np.asarray(weights / weights.sum())


def fit(corpus: Corpus, examples: Examples, chosen: Mask, seed: int) -> CompactSVM:
    """The classifier, fitted on the versions of the chosen windows alone."""
    table = corpus.table
    weights = np.zeros(len(table))
    weights[chosen] = window_weights(table[chosen])
    weights = weights[examples.rows]
    weights[: len(table)] *= _REAL_WEIGHT
    classifier = CompactSVM(**MODEL.classifier.get_params(deep=False))
    classifier.set_params(
        n_centres=_CENTRES, class_weight=None, threshold=0.0, rarity_shift=0.0, random_state=seed
    )
    return classifier.fit(
        examples.features,
        examples.labels,
        weights * _TOTAL_WEIGHT / weights.sum(),
        disjoint_groups(table)[examples.rows],
    )


def patient_folds(table: pd.DataFrame) -> NDArray[np.intp]:
    """Each window's fold. Patients take turns in the order of their cohorts and names."""
    return np.asarray(pd.factorize(table["patient"])[0] % FOLDS)


def fit_folds(corpus: Corpus, examples: Examples, seed: int) -> list[CompactSVM]:
    """For each fold, a classifier that has met none of its patients."""
    folds = patient_folds(corpus.table)
    return [fit(corpus, examples, folds != fold, seed) for fold in range(folds.max() + 1)]


def held_out_scores(table: pd.DataFrame, features: Array, classifiers: list[CompactSVM]) -> Array:
    """Each window's score from the classifier that has not met its patient."""
    folds, scores = patient_folds(table), np.zeros(len(table))
    for fold, classifier in enumerate(classifiers):
        scores[folds == fold] = classifier.decision_function(features[folds == fold])
    return scores


def calibrate(table: pd.DataFrame, scores: Array, rule: AlarmRule = RULE) -> AlarmRule:
    """`rule` with the threshold at which these held-out scores give `FALSE_ALARMS` in calm EEG."""
    calm = (table["calm"] & table["scored"]).to_numpy()
    table, scores = table[calm].reset_index(drop=True), scores[calm]
    rule = replace(rule, background_level=float(np.median(scores)))
    levels = np.sort(judge_scores(rule, table, scores))[::-1].tolist()
    for level, lower in pairwise(levels):
        if len(false_alarms(replace(rule, threshold=lower), table, scores)) > FALSE_ALARMS:
            return replace(rule, threshold=level)
    return replace(rule, threshold=levels[-1])


def false_alarms(rule: AlarmRule, calm: pd.DataFrame, scores: Array) -> list[str]:
    """The file of each alarm that these scores of calm windows raise."""
    files, columns = [], [calm[name].to_numpy() for name in ("start", "end", "segment", "file")]
    for rows in (stay.rows for stay in stay_rows(calm)):
        starts, ends, segments, file = (column[rows] for column in columns)
        files += [file[0]] * len(rule.events(starts, ends, scores[rows], segments))
    return files


def as_detector(corpus: Corpus, classifier: CompactSVM, rule: AlarmRule) -> Detector:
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
    classifiers = fit_folds(corpus, examples, arguments.seed)
    rule = calibrate(table, held_out_scores(table, examples.features[: len(table)], classifiers))
    classifier = fit(corpus, examples, np.ones(len(table), bool), arguments.seed)
    as_detector(corpus, classifier, rule).save(arguments.out)
    print(
        f"{arguments.out}: {len(table):,} windows of {table['patient'].nunique()} people, "
        f"{len(classifier.centres_)} centres, threshold {rule.threshold:.2f}"
    )


if __name__ == "__main__":
    main()
