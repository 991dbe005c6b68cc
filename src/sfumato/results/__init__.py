"""Stored scores: the user's runs, the reference and the published figures."""
