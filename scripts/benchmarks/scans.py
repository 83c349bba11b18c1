"""Each learner as people write it, for a `lax.scan`. None has a bound, or keeps its sums exact.

A rule takes sigma and a zero decision. It gives the first state, decide(state) and
update(state, gradient, decision).
"""

import jax
import jax.numpy as jnp
from jax import lax
from jax.nn import logsumexp, softmax
from optax.projections import projection_simplex


def regret(rule, support, sigma, zeros, rows, gradient_of=lambda row, w: row):
    first, decide, update = rule(sigma, zeros)

    def play(carry, row):
        state, total, paid = carry
        w = decide(state)
        gradient = gradient_of(row, w)
        return (update(state, gradient, w), total + gradient, paid + jnp.vdot(w, gradient)), None

    (_, total, paid), _ = lax.scan(play, (first, zeros, 0.0), rows)
    return paid + support(-total)


def compiled(function, sigmas):
    """function(sigma, data), over an array of sigmas if that is what it will be given."""
    return jax.jit(jax.vmap(function, (0, None)) if jnp.ndim(sigmas) else function)


def lazy(point):
    return lambda sigma, zeros: (
        zeros,
        lambda theta: point(theta / sigma),
        lambda theta, g, w: theta - g,
    )


def greedy(point):
    return lambda sigma, zeros: (point(zeros), lambda w: w, lambda _, g, w: point(w - g / sigma))


def leader(sigma, zeros):
    return (
        zeros,
        lambda theta: jax.nn.one_hot(theta.argmax(), len(theta)),
        lambda theta, g, w: theta - g,
    )


def anytime(sigma, zeros):
    def decide(state):
        return softmax(state[0] / (sigma * jnp.sqrt(state[1] / jnp.log(zeros.size))))

    return (zeros, 1.0), decide, lambda state, g, w: (state[0] - g, state[1] + 1)


def adaptive(sigma, zeros):
    def decide(state):
        return softmax(state[0] / (sigma * jnp.sqrt(state[1] / jnp.log(zeros.size))))

    return (
        (zeros, 1e-30),
        decide,
        lambda state, g, w: (state[0] - g, state[1] + jnp.ptp(g) ** 2 / 4),
    )


def adagrad(sigma, zeros):
    def decide(state):
        return jnp.clip(state[0] / (sigma * jnp.sqrt(2 * state[1])), -1, 1)

    return (zeros, zeros + 1e-30), decide, lambda state, g, w: (state[0] - g, state[1] + g * g)


def optimistic(sigma, zeros):
    def decide(state):
        return softmax((state[0] - state[1]) / sigma)

    return (zeros, zeros), decide, lambda state, g, w: (state[0] - g, g)


def strongly_convex(sigma, zeros):
    def update(state, g, w):
        return state[0] + (w - g / sigma - state[0]) / state[1], state[1] + 1

    return (zeros, 1.0), lambda state: jnp.clip(state[0], -1, 1), update


def adahedge(sigma, zeros):
    def update(state, g, w):
        theta, heat = state
        gap = w @ g + heat * (logsumexp((theta - g) / heat) - logsumexp(theta / heat))
        return theta - g - jnp.max(theta - g), heat + sigma * jnp.maximum(gap, 0) / jnp.log(len(g))

    return (zeros, 1e-5), lambda state: softmax(state[0] / state[1]), update


def fixed_share(sigma, zeros):
    def update(state, g, w):
        _, heat, t = state
        logits = jnp.log(w) + (g.min() - g) / heat
        gap = w @ g - g.min() + heat * logsumexp(logits)
        shared = softmax(logits) * (1 - 1 / t) + 1 / (t * len(g))
        return shared, heat + sigma * jnp.maximum(gap, 0) / jnp.log(len(g)), t + 1

    return (zeros + 1 / zeros.size, 1e-20, 2.0), lambda state: state[0], update


def mlpoly(sigma, zeros):
    def decide(state):
        scores = jnp.maximum(state[0], 0) / (state[1] + state[2]) + 1e-30
        return scores / scores.sum()

    def update(state, g, w):
        r = w @ g - g
        return state[0] + r, state[1] + r * r, jnp.maximum(state[2], jnp.max(r * r))

    return (zeros, zeros, 1e-30), decide, update


def boa(sigma, zeros):
    def update(state, g, w):
        (net, squares, heat), r = state, w @ g - g
        heat = jnp.where(heat < 1e-20, 2 * jnp.abs(r).max(), heat)
        kept, squares = r / jnp.maximum(2 * jnp.max(jnp.abs(r) / heat), 1), squares + r * r
        least = jnp.maximum(2 * jnp.abs(r), jnp.sqrt(squares / jnp.log(len(g))))
        return net + kept - kept * kept / heat, squares, jnp.maximum(heat, least)

    return (zeros, zeros, zeros + 1e-30), lambda s: softmax(s[0] / s[2] - jnp.log(s[2])), update


def coin_betting(lipschitz):
    def update(state, g, w):
        return state[0] - g / lipschitz, state[1] - w @ g / lipschitz, state[2] + 1

    return lambda sigma, zeros: ((zeros, 1.0, 1.0), lambda s: s[1] * s[0] / s[2], update)


def newton(sigma, zeros):
    """On the simplex. Its projection is by projected gradient descent."""

    def update(state, g, w):
        g = g - w @ g
        hessian = state[1] + jnp.outer(g, g) / (2 * jnp.maximum(jnp.abs(g).max(), 1))
        step = 1 / jnp.abs(hessian).sum(1).max()

        def descend(search):
            return projection_simplex(search[0] - step * (g + hessian @ (search[0] - w))), search[0]

        found = lax.while_loop(lambda s: jnp.abs(s[0] - s[1]).max() > 1e-6, descend, (w, w + 1))
        return found[0], hessian

    return (zeros + 1 / zeros.size, sigma * jnp.eye(zeros.size)), lambda state: state[0], update
