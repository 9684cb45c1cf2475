"""The numbers that the metrics and their figures share."""

RATES = (1, 5, 24)
"""The false alarms a day at which sensitivity is reported."""

LEAST_WINDOWS = 5
"""The usable windows of a class that a window-level metric needs."""
