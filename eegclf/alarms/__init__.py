"""The alarm rule and its state, what a detector found, and the detection folder."""
