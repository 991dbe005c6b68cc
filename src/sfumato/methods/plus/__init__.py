"""wcrps-plus: a cross-validated mix of sampling networks."""

from sfumato.methods.plus.method import WcrpsPlus

__all__ = ["WcrpsPlus"]
