import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.data import require
from tests.support.installation import POSTGRES, REDIS, STACKS, installed


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        chosen, parameters = item.get_closest_marker("ci_stack"), getattr(item, "callspec", None)
        if chosen and parameters and parameters.params.get("stack", chosen.args[0]) != chosen.args[0]:
            item.add_marker("repeat")


@pytest.fixture(scope="module", params=STACKS)
def stack(request):
    if request.param != "embedded":
        require(POSTGRES and REDIS, "AVBOARD_TEST_DATABASE_URL and AVBOARD_TEST_REDIS_URL")
    return request.param


@pytest.fixture(scope="module")
def service(stack, tmp_path_factory):
    with installed(tmp_path_factory.mktemp("service"), stack) as installation:
        installation.serve()
        yield installation
        assert "Traceback" not in installation.log.read_text()


@pytest.fixture
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    require(program, "Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
