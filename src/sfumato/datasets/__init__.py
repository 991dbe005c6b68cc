"""Datasets, their splits, and readers for users' tables."""
