"""Checking and comparing fitted models of every kind."""
