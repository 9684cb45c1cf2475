"""eegclf against its peers, side by side. Start it with run.sh."""
