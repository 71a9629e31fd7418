"""Stan: its toolchain, sampling, diagnostics and saved fits. Knows no model."""
