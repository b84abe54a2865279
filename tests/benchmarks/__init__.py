"""Measures capiscope against its scale targets: `python -m tests.benchmarks`."""
