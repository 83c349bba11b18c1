import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose
from reference import GEOMETRIES, project_simplex

import ocojax as oco

FAMILIES = {
    "euclidean": oco.Euclidean,
    "euclidean_ball": lambda sigma, radius: oco.Euclidean(sigma, oco.Ball(radius)),
    "euclidean_box": lambda sigma, lower, upper: oco.Euclidean(sigma, oco.Box(lower, upper)),
    "euclidean_simplex": lambda sigma: oco.Euclidean(sigma, oco.Simplex()),
    "euclidean_l1ball": lambda sigma, radius: oco.Euclidean(sigma, oco.L1Ball(radius)),
    "qnorm": oco.QNorm,
    "qnorm_ball": oco.QNorm,
    "entropy": oco.Entropy,
    "entropy_l1ball": oco.SignedEntropy,
    "schatten": oco.Schatten,
    "group": oco.GroupNorm,
    "von_neumann": oco.VonNeumann,
}
CASES = json.loads((Path(__file__).parent / "data" / "conjugates.json").read_text())["cases"]
ENTROPIES = ("entropy", "entropy_l1ball", "von_neumann")
D = 5

every_geometry = pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=list(GEOMETRIES))


@pytest.mark.parametrize("family", sorted({case["family"] for case in CASES}))
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-5)])
def test_conjugates_match_the_oracle(family, dtype, tolerance):
    cases = [case for case in CASES if case["family"] == family]
    # These inputs differ from one another only in digits that float32 lacks.
    cases = [case for case in cases if dtype is np.float64 or case.get("label") != "huge offset"]
    assert len(cases) > 20
    with jax.enable_x64(dtype is np.float64):
        for case in cases:
            f, theta = FAMILIES[family](**case["params"]), np.array(case["theta"], dtype)
            floor = 1e-13 * f.sigma * (family in ENTROPIES) if dtype is np.float64 else 1e-37
            scale = np.abs(case["argmax"]).max()
            assert_allclose(f.conjugate(theta), case["conjugate"], tolerance, floor, err_msg=case)
            assert_allclose(
                f.conjugate_grad(theta), case["argmax"], 0, tolerance * scale, err_msg=case
            )


@every_geometry
def test_identities_of_a_conjugate_pair(geometry, x64):
    rng, f = np.random.default_rng(0), geometry.make(0.7, D)
    for scale in np.geomspace(0.01, 5, 20):
        a, b = scale * rng.normal(size=(2, D))
        u, w = f.conjugate_grad(a), f.conjugate_grad(b)
        assert_allclose(u, geometry.mirror(a / 0.7), atol=1e-12)
        assert_allclose(f.value(u), 0.7 * geometry.h(np.asarray(u)), atol=1e-12)
        assert_allclose(f.value(u) + f.conjugate(a), u @ a, atol=1e-10)
        assert_allclose(jax.grad(f.conjugate)(a), u, atol=1e-10)
        assert_allclose(f.conjugate_grad(f.grad(u)), u, atol=1e-10)
        assert_allclose(f.bregman(u, w), f.value(u) - f.value(w) - f.grad(w) @ (u - w), atol=1e-10)
        assert f.bregman(u, w) >= f.modulus / 2 * f.norm(u - w) ** 2 - 1e-12
        assert f.norm(u - w) <= min(f.dual_norm(a - b) / f.modulus, f.diameter(D)) + 1e-12
        assert_allclose(f.scaled(3).conjugate(a), 3 * f.conjugate(a / 3), atol=1e-10)


@every_geometry
def test_range_support_and_diameter_are_attained(geometry, x64):
    f = geometry.make(2.0, 3)
    if geometry.radius:
        assert f.range(3) == f.diameter(3) == f.domain.support(jnp.ones(3)) == np.inf
        return
    thetas = np.random.default_rng(1).normal(size=(100, 3))
    thetas = np.concatenate([thetas, -thetas])
    points = np.array([geometry.best(theta) for theta in thetas])
    highest = max(map(geometry.h, points)) - geometry.h(geometry.mirror(np.zeros(3)))
    assert_allclose(f.range((3,)), 2 * highest)
    assert_allclose(jax.vmap(f.domain.support)(thetas), np.sum(points * thetas, 1))
    chords = (points[:, None] - points[None]).reshape(-1, 3)
    assert_allclose(f.diameter((3,)), jax.vmap(f.norm)(chords).max())
    assert f.value(1.01 * f.domain.best_point(jnp.ones(3))) == np.inf


@every_geometry
def test_derivatives_are_right_and_finite_at_zero_and_ties(geometry, x64):
    f = geometry.make(0.9, D)
    theta = jnp.array([0.31, -1.2, 0.77, 2.1, -0.05])
    check_grads(lambda s, x: f.replace(sigma=s).conjugate_grad(x), (0.9, theta), order=1)
    for special in (jnp.zeros(D), jnp.array([2.0, 2.0, 0.0, -2.0, 0.0])):
        leaves = jax.tree.leaves(jax.jacrev(lambda f, x: f.conjugate_grad(x), (0, 1))(f, special))
        assert all(np.isfinite(leaf).all() for leaf in leaves)
        assert_allclose(jax.grad(f.conjugate)(special), f.conjugate_grad(special), atol=1e-12)


@every_geometry
@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float32])
def test_answers_keep_the_type_of_the_point(geometry, dtype, x64):
    f, theta = geometry.make(2, D), jnp.linspace(-1, 1, D, dtype=dtype)
    assert f.conjugate_grad(theta).dtype == f.conjugate(theta).dtype == dtype


def test_a_matrix_is_one_point():
    theta = np.arange(6.0).reshape(2, 3) / 4
    for f in (oco.Entropy(), oco.Euclidean(1, oco.L1Ball(1)), oco.QNorm(1.5, radius=1)):
        assert_allclose(f.conjugate_grad(theta).ravel(), f.conjugate_grad(theta.ravel()), 1e-6)


def test_changing_numbers_compiles_nothing(compilations):
    theta = jnp.arange(13.0)

    def call(sigma, q, radius):
        for f in (oco.QNorm(q, sigma, radius), oco.Euclidean(sigma, oco.Ball(radius))):
            f.conjugate(theta), f.conjugate_grad(theta)

    other = jnp.float32(3)
    call(1, 1.5, 2)
    assert compilations
    compilations.clear()
    call(2.0, 2, np.float32(0.5))
    call(other, np.float64(1.1), 7)
    assert not compilations


def test_vmap_over_fields():
    qs, theta = jnp.array([1.2, 2.0]), jnp.array([1.0, -2.0])
    batched = jax.vmap(lambda q: oco.QNorm(q, radius=1).conjugate_grad(theta))(qs)
    assert_allclose(batched, [oco.QNorm(q, radius=1).conjugate_grad(theta) for q in qs], 1e-6)


def test_projections_keep_their_digits_in_float32():
    simplex = oco.Euclidean(domain=oco.Simplex())
    assert simplex.conjugate_grad([1e6 + 0.25, 1e6, 1e6]).tolist() == [0.5, 0.25, 0.25]
    assert_allclose(oco.Euclidean(1, oco.Ball(1)).conjugate_grad([3e19, 4e19]), [0.6, 0.8], 1e-6)
    assert oco.Euclidean(1e-30, oco.Simplex()).conjugate_grad([1e30, 0]).tolist() == [1, 0]
    x = np.random.default_rng(0).random(100_000, np.float32) * np.float32(1e-5)
    x[0] = 0.5
    w = np.asarray(simplex.conjugate_grad(x))
    assert_allclose(np.sum(w, dtype=np.float64), 1, 1e-6)
    assert_allclose(w, project_simplex(x.astype(np.float64)), 1e-6, 1e-7)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: oco.Entropy(0), "sigma must be positive"),
        (lambda: oco.Euclidean(-1), "sigma must be positive"),
        (lambda: oco.Entropy(np.nan), "sigma must be positive"),
        (lambda: oco.Entropy(1e-60), "sigma must be .* in float32"),
        (lambda: oco.Entropy([1, 2]), "sigma must be one number"),
        (lambda: oco.QNorm(1), r"q must be in \(1, 2\]"),
        (lambda: oco.QNorm(2.5), r"q must be in \(1, 2\]"),
        (lambda: oco.QNorm(1.5, radius=0), "radius must be positive"),
        (lambda: oco.Ball(np.inf), "radius must be positive"),
        (lambda: oco.Box(1, 0), "lower must not exceed upper"),
        (lambda: oco.Entropy(prior=[0.5, 0.6]), "prior must sum to 1"),
        (lambda: oco.Entropy(prior=[1, 0]), "prior must be positive"),
        (lambda: oco.Entropy(prior=[0.5, 0.5]).conjugate([1, 2, 3]), "prior has shape"),
        (lambda: oco.Euclidean(1, oco.Box([0, 0], 1)).conjugate([1]), "the box has shape"),
        (lambda: oco.Entropy().bregman([1], [0.5, 0.5]), "one shape"),
        (lambda: oco.Entropy().conjugate([]), "at least one entry"),
        (lambda: oco.Entropy().scaled(0), "c must be positive"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("dim", [100, 512, 5000])
def test_signed_entropy_at_a_sparse_point_of_the_boundary(dim):
    w = ((np.arange(dim) < 3) / 3).astype(np.float32)
    np.testing.assert_allclose(oco.SignedEntropy(1).value(w), np.log(2 * dim / 3), 1e-5)
