from conformance.conftest import CPU, CUDA, data, fixture_for  # noqa: F401

device = fixture_for(CPU, CUDA)
