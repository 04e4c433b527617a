"""Sampling any density."""
