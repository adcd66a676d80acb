"""Saving and loading trees of tensors."""

from typedtensor.io.checkpoints import load as load, save as save
from typedtensor.io.errors import CorruptFileError as CorruptFileError
