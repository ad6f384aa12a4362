"""The Fréchet loss, against closed forms."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from polcli.training.losses.frechet import Frechet, _transport

WIDTH, SIDE = 6, 24
EVERYWHERE = torch.ones(1, 1, SIDE, SIDE)


def features(seed, scale=1.0, shift=4.0):
    """Correlated channels, all but a few values positive, as after a ReLU."""
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randn(1, WIDTH, SIDE, SIDE, generator=generator)
    return (noise + noise.roll(1, 1)) * scale / 2 + shift


def taught(*pictures):
    distance = Frechet([WIDTH])
    for picture in pictures:
        distance.see_target([picture], EVERYWHERE)
    return distance


@given(st.integers(0, 1000), st.sampled_from([1, 3, 5]))
def test_the_transport_gives_one_covariance_the_other_even_if_they_are_ill_conditioned(seed, decades):
    rng = np.random.default_rng(seed)
    bases = np.linalg.qr(rng.standard_normal((2, 24, 24)))[0]
    start, end = (torch.tensor(each * np.logspace(-2, decades - 2, 24) @ each.T).float() for each in bases)
    move = _transport(start, end).double()
    assert (move @ start.double() @ move - end).norm() < 1e-2 * end.norm()


def test_the_distance_is_nil_for_the_target_and_grows_with_the_gap():
    found = [taught(features(0))([features(0, shift=shift)], EVERYWHERE).item() for shift in (4, 4.5, 6)]
    assert found[0] < 0.01 < found[1] < found[2]


def test_descent_gives_the_roots_of_features_the_moments_of_the_target():
    target, moving = features(0), features(1, scale=0.3, shift=5).requires_grad_()
    optimiser = torch.optim.Adam([moving], 0.02)
    for _ in range(150):
        optimiser.zero_grad()
        taught(target)([moving], EVERYWHERE).backward()
        optimiser.step()
    reached, wanted = (each.detach()[0].flatten(1).sqrt() for each in (moving, target))
    assert reached.mean(1).tolist() == pytest.approx(wanted.mean(1).tolist(), abs=0.02)
    assert (reached.cov() - wanted.cov()).norm() < 0.1 * wanted.cov().norm()


def test_places_without_weight_do_not_count():
    half, spoiled = EVERYWHERE.clone(), features(0)
    half[..., SIDE // 2 :], spoiled[..., SIDE // 2 :] = 0, 30
    one, other = (taught(features(1))([each], half).item() for each in (features(0), spoiled))
    assert one == pytest.approx(other)
