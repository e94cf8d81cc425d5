import numpy as np
import pytest


@pytest.fixture
def torch():
    """Imported late, since the quick suite collects these files without PyTorch."""
    import torch

    return torch


@pytest.fixture
def integers():
    """Makes arrays of small whole numbers, whose products are exact in any order of summation."""
    generator = np.random.default_rng(0)
    return lambda *shape, dtype="float32": generator.integers(-4, 5, shape).astype(dtype)
