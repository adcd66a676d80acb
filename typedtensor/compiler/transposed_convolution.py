"""Turns an overlap-add of products into products of windows, where the windows have stride 1.

That is the gradient of a convolution for its input. It is then a convolution itself, with the
kernel flipped, and no patch is ever written down.
"""

from dataclasses import replace
from itertools import count
from operator import sub

from typedtensor.ir.graph import Axes, Graph, GraphBuilder, Node, Spec, rewrite
from typedtensor.ir.movement import Movement, Reshape, Slice, Transpose, View
from typedtensor.ir.structural import Constant, Contract, OverlapAdd, ReplaceSlice

_Factor = tuple[Node, Axes]


def gather_transposed_convolutions(graph: Graph) -> Graph:
    if not any(isinstance(node.primitive, OverlapAdd) for node in graph.nodes):
        return graph

    # The gradient of padding crops the result, and what it crops need not be computed.
    crops = {
        node
        for node in graph.nodes
        if isinstance(node.primitive, Slice)
        and set(node.primitive.steps) == {1}
        and graph.uses[node.operands[0]] == 1
    }
    cropped = {crop.operands[0] for crop in crops}

    def rewritten(builder: GraphBuilder, node: Node, operands: list[Node]) -> Node:
        new = None
        match node.primitive, operands:
            case OverlapAdd() as overlap, [patches] if node not in cropped:
                new = _convolution(builder, overlap, patches, _all_of(node))
            case Slice() as region, [Node(OverlapAdd() as overlap, (patches,))] if node in crops:
                new = _convolution(builder, overlap, patches, region)
        return new or builder.emit(node.primitive, *operands)

    return rewrite(graph, rewritten)


def _all_of(node: Node) -> Slice:
    return Slice(node.shape, (0,) * len(node.shape), (1,) * len(node.shape))


def _convolution(
    builder: GraphBuilder, overlap: OverlapAdd, patches: Node, region: Slice
) -> Node | None:
    """`region` of the overlap-add, or None if `patches` are not products of the right form."""
    found = _labelled_product(patches)
    if found is None or any(window.stride != 1 for window in overlap.windows):
        return None
    (signal, signal_labels), (kernel, kernel_labels), labels = found
    rank = len(overlap.shape)
    # Each sliding has the label of the window's position, and that of its own axis.
    slidings = [
        (window, labels[window.axis], tap)
        for window, tap in zip(overlap.windows, labels[rank:], strict=True)
        if window.size > 1
    ]
    places, taps = {each[1] for each in slidings}, {each[2] for each in slidings}
    if places.isdisjoint(signal_labels):
        signal, signal_labels, kernel, kernel_labels = kernel, kernel_labels, signal, signal_labels
    only_in_signal = {*signal_labels} - {*kernel_labels}
    only_in_kernel = {*kernel_labels} - {*signal_labels}
    if len(places) < len(slidings) or 0 in region.shape:
        return None
    if not (places <= only_in_signal and taps <= only_in_kernel):
        return None

    shape, starts = list(overlap.shape), list(region.starts)
    spans = {}
    for window, place, _ in slidings:
        start, size = starts[window.axis], region.shape[window.axis]
        spans[signal_labels.index(place)] = range(start - (window.span - 1), start + size)
        shape[window.axis], starts[window.axis] = size, 0
    signal = _padded(builder, signal, spans)
    for window, place, tap in slidings:
        signal = builder.emit(replace(window, axis=signal_labels.index(place)), signal)
        signal_labels += (tap,)
        kernel = builder.emit(Slice.flipping(kernel.shape, kernel_labels.index(tap)), kernel)

    # Labels of size 1 that one factor alone has must stay in the result.
    present, shared = {*signal_labels, *kernel_labels}, {*signal_labels} & {*kernel_labels}
    kept = [label for label in labels[:rank] if label in present]
    result = (*kept, *sorted(present - shared - {*kept}))
    sums = builder.emit(Contract(signal_labels, kernel_labels, result), signal, kernel)
    whole = builder.emit(Reshape(tuple(shape)), sums)
    return builder.emit(replace(region, starts=tuple(starts)), whole)


def _labelled_product(patches: Node) -> tuple[_Factor, _Factor, Axes] | None:
    """If `patches` rearranges a product: its factors, and the label of each axis of `patches`.

    An axis of size 1 gets a label that neither factor has.
    """
    movements: list[Movement] = []
    node = patches
    while isinstance(node.primitive, Reshape | Transpose):
        movements.insert(0, node.primitive)
        (node,) = node.operands
    if not isinstance(contract := node.primitive, Contract) or patches.spec.size == 0:
        return None
    dense = View.dense(node.shape)
    label_of = dict(zip(zip(dense.shape, dense.strides, strict=True), contract.result, strict=True))
    view = dense.moved(movements)
    if view is None:
        return None
    unused = count(contract.unused_label)
    labels = [
        next(unused) if size == 1 else label_of.get((size, stride))
        for size, stride in zip(view.shape, view.strides, strict=True)
    ]
    known = tuple([label for label in labels if label is not None])
    if len(known) < len(labels):
        return None
    left, right = zip(node.operands, (contract.left, contract.right), strict=True)
    return left, right, known


def _padded(builder: GraphBuilder, x: Node, spans: dict[int, range]) -> Node:
    """`x` at these positions along some axes, with zeros where they lie outside it."""
    wanted = [spans.get(axis, range(size)) for axis, size in enumerate(x.shape)]
    starts = tuple([max(span.start, 0) for span in wanted])
    stops = [min(span.stop, size) for span, size in zip(wanted, x.shape, strict=True)]
    inside = replace(_all_of(x), shape=tuple(map(sub, stops, starts)), starts=starts)
    place = replace(inside, starts=tuple([max(-span.start, 0) for span in wanted]))
    zeros = builder.emit(Constant(0, Spec(tuple(map(len, wanted)), x.dtype)))
    return builder.emit(ReplaceSlice(place), zeros, builder.emit(inside, x))
