"""Timings of holder beside its peers. Run one with `make bench ARGS=NAME`."""
