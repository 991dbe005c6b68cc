"""The distributions that methods predict, and the KDE that gives samples a density."""
