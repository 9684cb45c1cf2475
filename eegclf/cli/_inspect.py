"""`eegclf inspect`."""

from typing import Annotated

from typer import Option

from eegclf.cli import _options as flags


def inspect(
    data: flags.Data,
    as_json: flags.Json = False,
    quick: Annotated[
        bool, Option("--quick", help="Read only headers and labels, and no signal.")
    ] = False,
    window: Annotated[float, Option(metavar="S", help="Length of the windows counted.")] = 10.0,
    step: flags.Step = None,
    channels: flags.Channels = None,
    rename: flags.Rename = None,
    unit: flags.Unit = None,
    patient_pattern: flags.PatientPattern = None,
    unlabelled: flags.Unlabelled = None,
    consensus: flags.Consensus = None,
    seizure_pattern: flags.SeizurePattern = None,
) -> None:
    """Check recordings and their labels before a run."""
    from eegclf.cli._console import progress_bars
    from eegclf.cli._inspect_views import print_json, print_tables
    from eegclf.datasets import inspect_cohort, load_cohort, problems_error

    options = flags.cohort_options(
        channels=channels,
        rename=rename,
        unit=unit,
        patient_pattern=patient_pattern,
        unlabelled=unlabelled,
        consensus=consensus,
        seizure_pattern=seizure_pattern,
    )
    with progress_bars() as progress:
        # One file is done at once, and a bad one should give its message alone.
        def of_several(task: str, done: int, total: int) -> None:
            if total > 1:
                progress(task, done, total)

        cohort = load_cohort(data, options, progress=of_several)
        inspection = inspect_cohort(
            cohort,
            quick=quick,
            window=window,
            step=window if step is None else step,
            seizure_pattern=seizure_pattern,
            progress=of_several,
        )
    if inspection.recordings:
        (print_json if as_json else print_tables)(inspection, cohort)
    if inspection.problems:
        raise problems_error(inspection.problems)
