import pillow_heif
import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from polcli.commands.main import cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
pillow_heif.register_heif_opener()


@pytest.fixture(autouse=True)
def denormals():
    """Training turns them off for the whole process, and Hypothesis needs them."""
    yield
    torch.set_flush_denormal(False)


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
