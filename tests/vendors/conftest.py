from conformance.conftest import data, device  # noqa: F401
