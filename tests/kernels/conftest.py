import pytest

from sfumato import acceleration


@pytest.fixture
def answered(monkeypatch):
    """The kernels that have answered a call."""
    names, find = set(), acceleration.find_kernel

    def watched(name):
        def call(*args):
            if (result := find(name)(*args)) is not NotImplemented:
                names.add(name)
            return result

        return call

    monkeypatch.setattr(acceleration, "find_kernel", watched)
    return names
