"""Tarn beside its peers, on the same input. `make bench` runs it."""
