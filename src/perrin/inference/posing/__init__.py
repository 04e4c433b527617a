"""From data, a model and options to a likelihood over unit-free coordinates."""
