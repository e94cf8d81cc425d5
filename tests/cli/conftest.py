import pytest


@pytest.fixture
def safetensors():
    """Imported late, since a machine that runs only the GPU tests need not have it."""
    import safetensors.numpy

    return safetensors
