"""No input is a server error. `./run bench fuzz` tries far more, on both stacks."""

from benchmarks.fuzzing import furnish, fuzz
from leaderboard.accounts.users import add_user
from tests.service.scene import work


def test_schemathesis_reaches_every_operation_and_finds_no_server_error(scene, live_server):
    token = add_user("chair", is_organizer=True).token
    real = furnish(live_server.url, token, scene.folder, lambda _: work())
    found = fuzz(live_server.url, token, real, examples=5)
    assert (found.faults, found.shut_out_of) == ([], [])
    assert len(found.statuses) > 20
