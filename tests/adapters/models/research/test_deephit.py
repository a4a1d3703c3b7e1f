import attrs
import numpy as np
import pytest
import torch
from pytest import approx

import waitlist
from waitlist_adapters.models.deephit import PRESETS, DeepHit, Settings, softened
from waitlist_adapters.models.deephit.training import train

QUICK = {"steps": 10, "batch": 64, "learning_rate": 0.05}


def torch_mass(networks, x):
    """As (rows, causes, bins), without the cell of no event."""
    inputs = torch.tensor(softened(x).T, dtype=torch.float32)
    mass = networks(inputs.expand(networks.settings.networks, -1, -1)).mean(dim=0)
    return mass[:-1].T.reshape(len(x), 2, -1).numpy(force=True)


@pytest.mark.parametrize(
    "settings", [{}, PRESETS["authors"], {"activation": "relu", "specific": (8, 4)}]
)
def test_the_export_equals_the_torch_network(data, settings):
    networks = train(data, Settings(**{**settings, **QUICK}))

    mass = DeepHit.of(networks.export()).mass(data.x)

    assert mass == approx(torch_mass(networks, data.x), abs=1e-6)
    assert np.ptp(mass[:, 0].sum(axis=1)) > 0.05


def test_monthly_differences_of_incidence_are_the_mass_of_120_bins(data):
    long = attrs.evolve(data, days=np.where(data.days == 730, 3652, data.days * 5))
    networks = train(long, Settings(bins="monthly", **QUICK))
    months = np.round(np.arange(121) * 30.4375)

    incidence = DeepHit.of(networks.export()).incidence(data.x[:9], months)

    assert np.diff(incidence) == approx(torch_mass(networks, data.x[:9]), abs=1e-6)


def test_the_defaults_recover_the_true_incidence(data):
    death, transplant = 0.002 * np.exp(data.x[:, :1]), 0.004 * np.exp(-data.x[:, 1:2] / 2)
    days = np.array([30, 91, 365])
    truth = death / (death + transplant) * -np.expm1(-(death + transplant) * days)

    risk = waitlist.fit(data.x, data.days, data.cause, model="deephit").incidence(data.x, days)

    assert risk[:, 0].mean(axis=0) == approx(truth.mean(axis=0), abs=0.02)
    assert np.sqrt(np.mean((risk[:, 0] - truth) ** 2)) < 0.04


def test_early_stopping_keeps_it_from_learning_noise(data):
    noise = np.random.default_rng(1).normal(size=(400, 20))

    model = waitlist.fit(noise, data.days[:400], data.cause[:400], model="deephit")

    assert model.incidence(noise, [365])[:, 0].std() < 0.03


def test_a_hosts_torch_state_is_left_alone_and_makes_no_difference(data):
    def forecast():
        model = waitlist.fit(data.x, data.days, data.cause, model="deephit", dropout=0.2, **QUICK)
        return model.incidence(data.x[:5], [91])

    expected = forecast()
    with torch.random.fork_rng(), torch.no_grad():
        state, threads = torch.manual_seed(7).get_state(), torch.get_num_threads()

        assert np.array_equal(forecast(), expected)
        assert torch.equal(torch.get_rng_state(), state)
        assert (torch.get_num_threads(), torch.is_grad_enabled()) == (threads, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "cuda:99"}, "cannot use the device 'cuda:99'"),
        ({"device": "abacus"}, "cannot use the device 'abacus'"),
        ({"preset": "mine"}, "'mine' is not a preset; choose from authors"),
        ({"dropout": 1}, "dropout"),
        ({"shared": []}, "shared"),
        ({"learning_rate": 1e30, "steps": 4}, "diverged"),
    ],
)
def test_unusable_settings_are_refused_by_name(data, settings, message):
    with pytest.raises(waitlist.InvalidValue, match=message):
        waitlist.fit(data.x, data.days, data.cause, model="deephit", **settings)
