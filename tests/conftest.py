"""Real daemons, each in a state folder of its own."""

import pytest

from benchmarks.process import Daemon


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_daemon(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLASHD_HOME", str(tmp_path_factory.mktemp("unused")))
        patch.delenv("FLASHD_ADDRESS", raising=False)
        patch.delenv("FLASHD_TOKEN", raising=False)
        yield


@pytest.fixture(scope="session")
def daemon(tmp_path_factory, _away_from_the_users_daemon):
    """Shared by all tests: give your jobs and datasets names of their own."""
    shared = Daemon(tmp_path_factory.mktemp("daemon")).start()
    yield shared
    shared.client.close()
    shared.stop()


@pytest.fixture(scope="session")
def client(daemon):
    return daemon.client


@pytest.fixture
def new_daemon(tmp_path_factory):
    """Makes daemons of the test's own, not yet started: `new_daemon(*flashd_options).start()`."""
    made = []

    def make(*arguments):
        made.append(Daemon(tmp_path_factory.mktemp("daemon"), *arguments))
        return made[-1]

    yield make
    for each in made:
        each.client.close()
        if each.process:
            each.kill()
