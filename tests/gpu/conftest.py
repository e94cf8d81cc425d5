import pytest


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    yield torch
    torch.cuda.empty_cache()


@pytest.fixture
def integers(torch):
    """Small enough that every order of summation gives the same, exact, answer."""
    return lambda *shape, dtype=torch.half: torch.randint(-2, 3, shape, device="cuda", dtype=dtype)
