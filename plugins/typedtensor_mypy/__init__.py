"""The mypy plugin. Turn it on with `plugins = ["typedtensor_mypy"]`."""

from mypy.plugin import Plugin

from typedtensor_mypy.hooks import TypedTensorPlugin


def plugin(version: str) -> type[Plugin]:
    return TypedTensorPlugin
