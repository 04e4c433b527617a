"""Fits, intervals, evidence, checks, learning and populations."""
