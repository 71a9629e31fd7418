"""Time to an event: preparation, the exact grid, fitting and curves."""
