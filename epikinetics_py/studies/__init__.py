"""Work that takes many fits: batches, and the design of studies."""
