"""Moments, correlations, Gaussians and mixtures."""
