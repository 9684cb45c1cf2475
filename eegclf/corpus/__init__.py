"""The windows of a cohort or of an array, and the way to their cached features."""
