"""Dtypes, dims, shape rules and error text: all that the run time and the mypy plugin share.

This layer imports the standard library alone, so that the plugin starts quickly.
"""
