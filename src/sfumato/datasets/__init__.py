"""The catalogue of datasets, their downloads and their splits."""
