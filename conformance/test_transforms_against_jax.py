"""Transforms take their arguments as JAX's do, and give what JAX's give."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import typedtensor as tt

JAX = SimpleNamespace(
    **{name: getattr(jax, name) for name in ("grad", "value_and_grad", "jvp", "vjp", "vmap")},
    **{name: getattr(jax, name) for name in ("jacobian", "hessian", "checkpoint", "custom_vjp")},
    **{name: getattr(jax.lax, name) for name in ("scan", "cond", "switch", "while_loop")},
    complex=jax.lax.complex,
    **{name: getattr(jnp, name) for name in ("tanh", "sin", "exp", "abs", "maximum", "cumprod")},
)


def recurrent_gradient(m, w, xs):
    def loss(w, xs):
        step = m.checkpoint(lambda h, x: (m.tanh(h @ w + x), h.sum()))
        last, sums = m.scan(step, xs[0], xs, reverse=True)
        return last.prod() + sums.max(), sums

    return m.value_and_grad(loss, (0, 1), has_aux=True)(w, xs)


def jacobians_of_trees(m, w, xs):
    def f(tree, x):
        return {"a": m.sin(tree[0] @ x), "b": tree[1].sum() * x}

    return m.jacobian(f, (0, 1))((w, xs), xs[0]), m.hessian(f, 1)((w, xs), xs[0])


def mapped_control_flow(m, w, xs):
    def f(x, w):
        grown = m.while_loop(lambda v: (v * v).sum() < 9, lambda v: v * 1.5, x)
        branches = [lambda v: w @ v, m.exp, m.sin]
        return m.switch(x.argmax(), branches, m.cond(x[0] > 0, m.tanh, lambda v: -v, grown))

    return m.jvp(m.vmap(f, (1, None), out_axes=-1), (xs.T, w), (xs.T, w.T))


def complex_conventions(m, w, xs):
    def f(z):
        return m.exp(z) * m.complex(m.abs(z), z.imag * z.real)

    z = m.complex(w, w.T)
    return m.vjp(f, z)[1](z), m.jvp(f, (z,), (z * z,)), m.grad(lambda z: m.abs(f(z)).sum())(z)


def ties_and_zeros(m, w, xs):
    def f(x):
        return m.maximum(x, x.T).sum() + x.max() + m.cumprod(x, axis=1).sum() + x.prod()

    return m.grad(f)(w.round())


def clipped_gradient(m, w, xs):
    f = m.custom_vjp(lambda limit, x: x * x, nondiff_argnums=(0,))
    f.defvjp(lambda limit, x: (x * x, x), lambda limit, x, ct: ((ct * x).clip(-limit, limit),))
    return m.vmap(m.grad(lambda x: f(0.5, x @ w).sum()))(xs)


@pytest.mark.parametrize(
    "program",
    [
        recurrent_gradient,
        jacobians_of_trees,
        mapped_control_flow,
        complex_conventions,
        ties_and_zeros,
        clipped_gradient,
    ],
)
def test_results_agree(program):
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape).astype(np.float32) for shape in ((3, 3), (5, 3))]
    ours = jax.tree.map(np.asarray, program(tt, *map(tt.asarray, arrays)))
    theirs = program(JAX, *map(jnp.asarray, arrays))
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for actual, expected in zip(*map(jax.tree.leaves, (ours, theirs)), strict=True):
        np.testing.assert_allclose(actual, np.asarray(expected), rtol=1e-4, atol=1e-5, strict=True)
