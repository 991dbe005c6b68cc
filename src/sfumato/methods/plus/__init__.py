"""wcrps-plus: a cross-validated mix of sampling networks."""
