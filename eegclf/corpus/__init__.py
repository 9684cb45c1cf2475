"""The windows of a cohort or of an array, and the cache of their features."""
