"""From labelled windows to a detector: fitting, tuning, compact and multiclass models."""
