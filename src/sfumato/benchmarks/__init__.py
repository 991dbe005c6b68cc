"""Suites, the runner, metrics and the figure experiments."""
