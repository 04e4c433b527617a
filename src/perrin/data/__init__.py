"""Tracks, the files they come from, and their units."""
