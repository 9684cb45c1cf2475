"""The data that an experiment runs on, checked and cut into windows."""

from dataclasses import dataclass, replace

from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Progress
from eegclf.datasets import load_cohort, tested_datasets
from eegclf.errors import InputError
from eegclf.experiments._experiment import Experiment, cohort_options
from eegclf.features._cache import FeatureCache
from eegclf.models._corpus import Corpus, cut_cohort
from eegclf.results import Provenance, SkippedFile

_UNGROUPED = (
    "it is not known which recordings come from one patient. Put each patient's files in a folder "
    "of their own, give a `patient` column in labels.csv, or use --patient-pattern."
)


@dataclass(frozen=True, eq=False)
class Subject:
    """One part of an experiment, with its schemes settled, and its data.

    `provenance` holds what is known before the run. `tested` names the datasets that a transfer
    tests on. The windows are `timed` unless their starts are made up.
    """

    experiment: Experiment
    corpus: Corpus
    provenance: Provenance
    tested: tuple[str, ...] = ()
    timed: bool = True

    def __post_init__(self) -> None:
        if "cross-patient" in self.experiment.cv and not self.provenance.grouped:
            raise InputError(f"The cross-patient scheme is refused: {_UNGROUPED}")
        if self.tested and not self.provenance.grouped:
            raise InputError(f"A transfer is refused: {_UNGROUPED}")

    @property
    def digest(self) -> str:
        """Changes with the corpus, and with the side of a transfer that a recording is on."""
        sides = self.corpus.recordings["dataset"].isin(self.tested).to_numpy()
        return fingerprint(self.corpus.digest, sides, self.timed)


def load_subject(experiment: Experiment, cache: FeatureCache, progress: Progress) -> Subject:
    """Check every file of one part of an experiment. Raises one InputError for all problems."""
    if not experiment.data:
        raise InputError("data: none is given. Name a folder, a label table or recordings.")
    options = cohort_options(experiment)
    tested: tuple[str, ...] = ()
    if experiment.test_data:
        tested = tested_datasets(experiment.data, experiment.test_data, options)
    cohort = load_cohort([*experiment.data, *experiment.test_data], options, progress=progress)
    cohort = cohort.for_training(
        skip_bad=experiment.skip_bad, patients=experiment.patients, progress=progress
    )
    [window], [step] = experiment.window, experiment.step
    corpus = cut_cohort(
        cohort, window=window, step=step, read=options.read, cache=cache, progress=progress
    )
    provenance = Provenance(
        simulated=cohort.simulated,
        grouped=cohort.grouped,
        layouts=dict(cohort.layouts),
        notes=list(cohort.notes),
        skipped_files=[SkippedFile(problem.file, problem.message) for problem in cohort.problems],
    )
    return with_default_schemes(Subject(experiment, corpus, provenance, tested))


def with_default_schemes(subject: Subject) -> Subject:
    """`subject` with the schemes that its data allow, unless the user has chosen some."""
    if subject.experiment.cv:
        return subject
    provenance, schemes = subject.provenance, ["within-patient", "cross-patient"]
    if not provenance.grouped:
        notes = [*provenance.notes, f"The cross-patient scheme is left out: {_UNGROUPED}"]
        provenance, schemes = provenance.model_copy(update={"notes": notes}), schemes[:1]
    experiment = subject.experiment.model_copy(update={"cv": schemes})
    return replace(subject, experiment=experiment, provenance=provenance)
