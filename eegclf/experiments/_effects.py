"""Settings that would have no effect. They are refused when work starts, so any file opens."""

from eegclf.detector._presets import preset
from eegclf.errors import InputError
from eegclf.experiments._config import Experiment, split_into_arms
from eegclf.experiments._model_specs import ModelTable, expand_models
from eegclf.training._idle import refuse_idle_parameters


def refuse_idle_settings(experiment: Experiment) -> None:
    """Raise InputError for a setting that nothing in the experiment would use."""
    schemes = [arm.cv for arm in split_into_arms(experiment).values()]
    if experiment.patient_folds and not any(not cv or "cross-patient" in cv for cv in schemes):
        raise InputError(
            "patient_folds has no effect, since only the cross-patient scheme uses it. Remove it."
        )
    for entry in experiment.models:
        name = entry.preset if isinstance(entry, ModelTable) and not entry.classifier else None
        variants = [model for model, _ in expand_models([entry], [0])]
        refuse_idle_parameters(variants, preset(name) if name else None)
