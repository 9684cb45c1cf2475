"""What every package shares: array types, files, checks on settings, messages, parallel work."""
