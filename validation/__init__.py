"""Simulation studies of the package's inference. Run them from the repository's root."""
