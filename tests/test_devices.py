"""The choice of a device, with made-up cards."""

import sys
from functools import partial

import pytest
import torch

from polcli import devices
from polcli.engines.gpu import GpuEngine
from polcli.errors import PolcliError
from polcli.model.task import Task


@pytest.fixture
def cards(monkeypatch):
    def install(*capabilities, built_for=("sm_75", "sm_80", "sm_90")):
        monkeypatch.setattr(devices, "_has_gpu_driver", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built_for))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capabilities[int(str(device)[-1])])

    devices.find_device.cache_clear()
    yield install
    devices.find_device.cache_clear()


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [([(8, 6)], "cuda:0"), ([(6, 1)], "cpu"), ([(7, 0)], "cpu"), ([(12, 0)], "cpu"), ([(6, 1), (9, 0)], "cuda:1")],
)
def test_auto_takes_only_a_card_that_torch_has_kernels_for(cards, capabilities, expected):
    cards(*capabilities)
    assert devices.find_device("auto") == expected


def test_ptx_serves_newer_cards_and_an_older_one_is_explained(cards):
    cards((12, 0), (6, 1), built_for=("sm_80", "compute_90"))
    assert devices.find_device("cuda") == "cuda:0"
    with pytest.raises(PolcliError, match="no kernels for cuda:1"):
        devices.find_device("cuda:1")


def test_a_mac_gets_the_cpu_unless_it_asks(cards, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (devices.find_device("auto"), devices.find_device("mps")) == ("cpu", "mps")


def test_bfloat16_is_only_for_cards_that_have_it(cards):
    cards((7, 5), (8, 0))
    assert [devices.has_bfloat16(each) for each in ("cuda:0", "cuda:1", "mps")] == [False, True, False]


@pytest.mark.parametrize("precision", ["ieee", "tf32"])  # after the first, torch's legacy flag raises when it is read
def test_the_callers_precision_is_overruled_and_put_back(request, precision):
    convolutions, seen = torch.backends.cudnn.conv, []
    request.addfinalizer(partial(setattr, convolutions, "fp32_precision", convolutions.fp32_precision))
    convolutions.fp32_precision = precision
    engine = GpuEngine(Task.load("denoise"), "cpu")
    engine.block.register_forward_hook(lambda *_: seen.append(convolutions.fp32_precision))
    engine.iterate(torch.zeros(1, 32, 4, 4))
    assert (seen, convolutions.fp32_precision) == (["ieee"], precision)
