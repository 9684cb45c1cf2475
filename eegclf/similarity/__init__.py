"""Which stretches of EEG look alike: the search of a stay, and groups of alarms."""
