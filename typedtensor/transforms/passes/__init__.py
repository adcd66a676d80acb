"""Interpreters that turn one graph into another. Each reads a table that `rules` fills."""
