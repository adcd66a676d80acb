import os
from pathlib import Path

# The tests compile thousands of kernels, which do not belong in the user's own cache.
os.environ.setdefault("TYPEDTENSOR_CACHE_DIR", str(Path(__file__).parents[1] / "build" / "cache"))
