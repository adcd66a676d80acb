"""Typed, functional tensors."""
