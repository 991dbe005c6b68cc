"""Regression methods behind one interface, and the registry that finds them."""
