"""The errors and warnings that eegclf raises."""

__all__ = ["InputError", "ModelError", "SuspiciousInputWarning"]


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the way out."""


class ModelError(RuntimeError):
    """No model of an experiment could be fitted. The message gives each one's reason."""


class SuspiciousInputWarning(UserWarning):
    """Input that can be used, but whose unit or order of axes looks wrong."""
