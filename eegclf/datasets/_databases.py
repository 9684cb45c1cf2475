"""The public databases: where they are, their terms, and what to cite."""

from dataclasses import dataclass

_PHYSIONET = (
    "Goldberger, A. et al. (2000). PhysioBank, PhysioToolkit, and PhysioNet. "
    "Circulation 101(23), e215-e220."
)


@dataclass(frozen=True)
class Database:
    """A public database, and the terms on which it is offered."""

    title: str
    folder: str  # On PhysioNet's servers.
    licence: str
    citations: tuple[str, ...]


DATABASES = {
    "chbmit": Database(
        "CHB-MIT Scalp EEG Database",
        "chbmit/1.0.0/",
        "Open Data Commons Attribution License v1.0",
        (
            "Guttag, J. (2010). CHB-MIT Scalp EEG Database (version 1.0.0). PhysioNet. "
            "doi:10.13026/C2K01R",
            "Shoeb, A. (2009). Application of Machine Learning to Epileptic Seizure Onset "
            "Detection and Treatment. PhD thesis, Massachusetts Institute of Technology.",
            _PHYSIONET,
        ),
    ),
    "siena": Database(
        "Siena Scalp EEG Database",
        "siena-scalp-eeg/1.0.0/",
        "Creative Commons Attribution 4.0 International",
        (
            "Detti, P. (2020). Siena Scalp EEG Database (version 1.0.0). PhysioNet. "
            "doi:10.13026/5d4a-j060",
            "Detti, P., Vatti, G., Zabalo Manrique de Lara, G. (2020). EEG Synchronization "
            "Analysis for Seizure Prediction. Processes 8(7), 846. doi:10.3390/pr8070846",
            _PHYSIONET,
        ),
    ),
}

CITATIONS = {
    "CHB-MIT": DATABASES["chbmit"].citations,
    "Siena": DATABASES["siena"].citations,
    "Helsinki": (
        "Stevenson, N. J., Tapani, K., Lauronen, L., Vanhatalo, S. (2019). A dataset of neonatal "
        "EEG recordings with seizure annotations. Scientific Data 6, 190039.",
    ),
    "TUH": (
        "Shah, V. et al. (2018). The Temple University Hospital Seizure Detection Corpus. "
        "Frontiers in Neuroinformatics 12, 83.",
    ),
}
"""By the name of the database's layout."""
