"""Experiments: their settings, the cross-validation loop, resuming and parallel work."""

from eegclf.experiments._arrays import evaluate
from eegclf.experiments._config import Experiment
from eegclf.experiments._deploy import train_experiment
from eegclf.experiments._estimate import Estimate
from eegclf.experiments._run import estimate, run, run_study

__all__ = ["Estimate", "Experiment", "estimate", "evaluate", "run", "run_study", "train_experiment"]
