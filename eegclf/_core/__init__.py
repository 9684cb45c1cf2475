"""What every package shares: files, checks on settings, messages and parallel work."""
