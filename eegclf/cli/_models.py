"""`eegclf models`."""

from eegclf.cli._console import print_table, say, say_wrapped

_FIRST_CHOICES = {
    "default": "A first result on any scalp cohort",
    "general": "A detector for people whom it has not met",
    "svm-rbf": "A plain baseline; intracranial or unusual channels",
}
_DIFFERENCE = (
    "`default` also learns where on the head a patient's seizures lie, `general` leaves that out "
    "to suit new patients, and the bundled model, which `detect` uses, is `general` with a small "
    "neural network beside it, already trained."
)


def models() -> None:
    """List the presets that --model takes."""
    from eegclf.detector._presets import PRESETS, preset

    say("Choose from these first:")
    print_table(["preset", "use it for"], _FIRST_CHOICES.items(), text_columns=2)
    say("")
    say_wrapped(_DIFFERENCE)
    say("\nTextbook and published methods, to compare with:")
    rows = [(name, preset(name).description) for name in PRESETS if name not in _FIRST_CHOICES]
    print_table(["preset", "features and classifier"], rows, text_columns=2)
