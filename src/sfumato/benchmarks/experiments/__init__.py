"""The paper's image and multivariate experiments."""
