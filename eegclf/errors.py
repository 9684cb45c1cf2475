"""The errors and warnings that eegclf raises."""

__all__ = ["InputError", "ModelError", "SuspiciousInputWarning"]

_HEAD, _TAIL = 4000, 800


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the way out."""

    def __str__(self) -> str:
        # A message quotes its input, which can be of any size.
        text = super().__str__()
        left_out = len(text) - _HEAD - _TAIL
        if left_out < 100:
            return text
        return f"{text[:_HEAD]} [{left_out:,} characters are left out] {text[-_TAIL:]}"


class ModelError(RuntimeError):
    """No model of an experiment could be fitted. The message gives each one's reason."""


class SuspiciousInputWarning(UserWarning):
    """Input that can be used, but whose unit or order of axes looks wrong."""
