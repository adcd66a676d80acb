"""Neural networks: functions of tensors, and layers that hold their weights."""

from typing import TYPE_CHECKING

from typedtensor._lazy import lazy_exports

if TYPE_CHECKING:
    from typedtensor.nn.activations import (
        elu as elu,
        gelu as gelu,
        leaky_relu as leaky_relu,
        log_sigmoid as log_sigmoid,
        relu as relu,
        relu6 as relu6,
        sigmoid as sigmoid,
        silu as silu,
        softplus as softplus,
    )
    from typedtensor.nn.dense import (
        attention as attention,
        dropout as dropout,
        embedding as embedding,
        linear as linear,
    )
    from typedtensor.nn.layers import (
        Conv2d as Conv2d,
        Embedding as Embedding,
        Linear as Linear,
        MultiHeadAttention as MultiHeadAttention,
    )
    from typedtensor.nn.norm_layers import (
        BatchNorm as BatchNorm,
        BatchStatistics as BatchStatistics,
        LayerNorm as LayerNorm,
        RMSNorm as RMSNorm,
    )
    from typedtensor.nn.normalization import (
        batch_norm as batch_norm,
        layer_norm as layer_norm,
        rms_norm as rms_norm,
    )
    from typedtensor.nn.probabilities import (
        log_softmax as log_softmax,
        sigmoid_cross_entropy as sigmoid_cross_entropy,
        softmax as softmax,
        softmax_cross_entropy as softmax_cross_entropy,
        sparse_softmax_cross_entropy as sparse_softmax_cross_entropy,
    )
    from typedtensor.nn.recurrent import GRU as GRU, LSTM as LSTM
    from typedtensor.nn.windows import avg_pool as avg_pool, conv2d as conv2d, max_pool as max_pool
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
