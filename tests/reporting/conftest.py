import pytest

from tests.reporting.mock_wandb import serving


@pytest.fixture
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home")) as service:
        yield service
