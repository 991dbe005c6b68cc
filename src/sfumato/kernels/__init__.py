"""Fused CPU kernels. Each stands behind one plain PyTorch function and is tested against it."""
