"""The elementwise primitives that take more than an instruction, written over `Value`."""
