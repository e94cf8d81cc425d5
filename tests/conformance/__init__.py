"""What a result means, checked on every device against a NumPy model that shares no code with the library."""
