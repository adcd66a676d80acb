"""Random nests of transforms and control flow, against the same programs in plain Python."""

import random

import pytest

import typedtensor as tt
from tests.transforms.oracles import assert_close, normal, stacked

SEEDS = range(12)

# Each takes two vectors of two elements to a third.
LEAVES = [
    lambda a, b: a.sin() * b,
    lambda a, b: (tt.outer(a, b) @ a).tanh(),
    lambda a, b: tt.where(a > 0, (a + 1).log(), b),
    lambda a, b: tt.nn.relu(a - b) + b[a.argmax()],
    lambda a, b: a,
    lambda a, b: b.flip().cos(),
    lambda a, b: tt.ones_like(a),
]


def scanned(f, g, is_plain):
    def run(a, b):
        def step(carry, x):
            return (f(carry[0], x), carry[0]), g(carry[1], b)

        xs = tt.stack((a, b, a * b))
        if not is_plain:
            (last, _), ys = tt.scan(step, (b, tt.zeros_like(a)), xs, reverse=True)
            return last + ys[0] - ys[2] / 2
        carry, ys = (b, tt.zeros_like(a)), {}
        for at in (2, 1, 0):
            carry, ys[at] = step(carry, xs[at])
        return carry[0] + ys[0] - ys[2] / 2

    return run


def branched(f, g, is_plain):
    if is_plain:
        return lambda a, b: f(a, b) if a[0] > b[1] else g(b, a)
    return lambda a, b: tt.cond(a[0] > b[1], f, lambda a, b: g(b, a), a, b)


def mapped(f, g, is_plain):
    def run(a, b):
        rows = tt.stack((a, -g(a, b)))
        results = [f(row, b) for row in rows] if is_plain else tt.vmap(f, (0, None))(rows, b)
        return results[0] - results[1] / 2

    return run


def checkpointed(f, g, is_plain):
    inner = f if is_plain else tt.checkpoint(f)
    return lambda a, b: inner(g(a, b), b)


def compiled(f, g, is_plain):
    inner = f if is_plain else tt.jit(f)
    return lambda a, b: g(inner(b, a), a)


def with_own_rule(f, g, is_plain):
    inner = tt.custom_vjp(lambda a, b: f(a, b))
    inner.defvjp(lambda a, b: (f(a, b), (a, b)), lambda saved, ct: tt.vjp(f, *saved)[1](ct))
    return lambda a, b: (f if is_plain else inner)(a, g(a, b))


def pulled_back(f, g, is_plain):
    return lambda a, b: tt.vjp(lambda a: f(a, b), a)[1](g(a, b))[0]


def pushed_forward(f, g, is_plain):
    return lambda a, b: tt.jvp(lambda b: f(a, b), (b,), (g(a, b),))[1]


NESTS = [
    *[scanned, branched, mapped] * 2,
    *[checkpointed, compiled, with_own_rule, pulled_back, pushed_forward],
]


def program(rng, depth, is_plain):
    if depth == 0:
        return rng.choice(LEAVES)
    nest = rng.choice(NESTS)
    return nest(program(rng, depth - 1, is_plain), program(rng, depth // 3, is_plain), is_plain)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_nest(seed):
    nested, plain = (program(random.Random(seed), 3, is_plain) for is_plain in (False, True))
    rows, b = normal(seed, 2, 2), normal(seed + 1, 2)
    assert_close(tt.vmap(nested, (0, None))(rows, b), stacked([plain(a, b) for a in rows]))
    # Differences would be no oracle here: a nest can put a value right on a kink or a jump.
    a, direction = rows
    for derivative in (
        lambda f: tt.jvp(f, (a, b), (direction, a)),
        lambda f: tt.vjp(f, a, b)[1](direction),
    ):
        assert_close(derivative(nested), derivative(plain))
