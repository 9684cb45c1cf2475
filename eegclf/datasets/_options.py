"""How a folder is turned into a cohort."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args

from eegclf._core.checks import unknown_name
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions

Unlabelled = Literal["skip", "seizure-free"]
Consensus = Literal["all", "majority", "any"]


@dataclass(frozen=True, kw_only=True)
class CohortOptions:
    """Settings of `load_cohort`.

    Attributes:
        read: how each recording's channels and unit are read.
        patient_pattern: a regular expression, searched in a recording's path under DATA where
            the layout names no patient. Its group `patient`, else its first group, else the
            whole match is the patient's id.
        unlabelled: whether a recording without labels is left out or declared seizure-free.
        consensus: how many of the Helsinki experts must mark a second as seizure.
        seizure_pattern: a regular expression, searched in annotation texts in any case, that
            replaces the built-in words for a seizure.
    """

    read: ReadOptions = field(default_factory=ReadOptions)
    patient_pattern: str | None = None
    unlabelled: Unlabelled = "skip"
    consensus: Consensus = "majority"
    seizure_pattern: str | None = None

    def __post_init__(self) -> None:
        if self.unlabelled not in get_args(Unlabelled):
            raise InputError(unknown_name("--unlabelled", self.unlabelled, get_args(Unlabelled)))
        if self.consensus not in get_args(Consensus):
            raise InputError(unknown_name("--consensus", self.consensus, get_args(Consensus)))
        _check_pattern("--patient-pattern", self.patient_pattern)
        _check_pattern("--seizure-pattern", self.seizure_pattern)


def _check_pattern(option: str, pattern: str | None) -> None:
    if pattern is None:
        return
    if not pattern:
        raise InputError(f"{option} is empty. Give a regular expression, or leave it out.")
    try:
        re.compile(pattern)
    except re.error as error:
        raise InputError(f"{option} {pattern!r} is not a regular expression: {error}.") from error
