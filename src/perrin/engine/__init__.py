"""Compiled filters, smoothers and simulators, specialised to each equation."""
