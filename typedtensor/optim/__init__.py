"""Optimisers, gradient clipping and learning-rate schedules. All are pure functions of trees."""

from typedtensor.optim.averaging import ema as ema
from typedtensor.optim.clipping import (
    clip_by_average_norm as clip_by_average_norm,
    clip_by_global_norm as clip_by_global_norm,
    clip_by_norm as clip_by_norm,
    global_norm as global_norm,
)
from typedtensor.optim.optimizers import (
    AdamState as AdamState,
    SGDState as SGDState,
    adam as adam,
    adamw as adamw,
    sgd as sgd,
)
from typedtensor.optim.schedules import (
    CosineDecay as CosineDecay,
    ExponentialDecay as ExponentialDecay,
    LinearDecay as LinearDecay,
    Schedule as Schedule,
)
