import os

import pillow_heif
import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from polcli import devices
from polcli.commands.main import cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime, which checks exports, would report to its makers
pillow_heif.register_heif_opener()
_HAS_GPU = devices.find_device().startswith("cuda")


@pytest.fixture(autouse=True)
def denormals():
    """Training turns them off for the whole process, and Hypothesis needs them."""
    yield
    torch.set_flush_denormal(False)


@pytest.fixture(autouse=True)
def device(request, monkeypatch):
    """A test that is not marked `gpu` runs on the CPU, on any machine. So do the processes that it starts."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(devices, "_has_gpu_driver", lambda: False)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    elif not _HAS_GPU:
        pytest.skip("there is no CUDA GPU")
    devices.find_device.cache_clear()


@pytest.fixture
def polcli(tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.stderr
        return result

    return run


@pytest.fixture
def untrained_backbones(monkeypatch):
    """The real architectures with seeded random weights, so that tests download nothing."""
    import timm

    create = timm.create_model

    def untrained(name, pretrained, **options):
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            if name.startswith("vgg"):  # its unused classifier would take seconds to make
                options["mlp_ratio"] = 0.001
            return create(name, pretrained=False, **options)

    monkeypatch.setattr(timm, "create_model", untrained)
