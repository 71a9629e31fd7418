"""Tables in, ggplot out. Imports no model."""
