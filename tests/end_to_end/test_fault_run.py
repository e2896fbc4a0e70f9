from tests.support.fault_run import fault_run


def test_every_accepted_submission_is_scored_once_with_the_values_of_an_undisturbed_run(tmp_path):
    report = fault_run(tmp_path, submissions=18, rounds_of_faults=1)
    assert report.same_values == report.accepted >= 18
    assert (report.same_boards, list(report.commits)) == (True, [1])
    assert report.shards_taken_again >= 2
