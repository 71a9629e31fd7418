"""Turning what the user has into checked columns, intervals and designs."""
