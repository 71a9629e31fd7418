"""The implementations of Stan that run a chain: embedded stanli, and CmdStan."""
