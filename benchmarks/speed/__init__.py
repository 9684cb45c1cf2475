"""eegclf against its peers and release 1.0.0, side by side. Start it with run.sh."""
