"""The figures that are drawn from scores."""
