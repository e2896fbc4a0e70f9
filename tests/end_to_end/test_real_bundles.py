import pytest

from tests.support import real_bundles
from tests.support.installation import installed

WAV2VEC2, WHISPER = real_bundles.CASES


@pytest.mark.parametrize(
    ("example", "protocol", "data"), [pytest.param(*WAV2VEC2, marks=pytest.mark.repeat), WHISPER]
)
def test_a_real_model_gives_the_transcripts_that_it_gives_directly(tmp_path, example, protocol, data):
    """The `bundles` benchmark does the same with every clip."""
    with installed(tmp_path, AVBOARD_JOBS="1") as service:
        service.serve()
        rows = real_bundles.open_track(service, "c", protocol, data, shortest=3)
        bundle = real_bundles.make_bundle(service, "c", example, protocol)
        entry = real_bundles.submit(service, "c", bundle, service.add_user("ann"))
        service.kill_everything()  # The profile would take minutes more.
        expected = real_bundles.direct_transcripts(example, protocol, bundle, rows)
        assert real_bundles.stored_transcripts(service, rows) == expected
        assert all(expected)
        assert entry["metrics"][entry["ranked_metric"]["key"]] < 60
