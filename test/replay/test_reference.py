from pf_localization.inputs.result import Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.replay.reference import Reference
from pf_localization.report.terminal import describe_errors


def test_poses_sent_while_lost_are_scored_apart(tmp_path):
    (tmp_path / "truth.tum").write_text("".join(f"{t} 0 0 0 0 0 0 1\n" for t in range(4)))
    reference = Reference(tmp_path / "truth.tum")
    for second, (state, x) in enumerate([("tracking", 0.01), ("tracking", 0.01), ("lost", 14)]):
        reference.score(Result(second * 10**9, 0, 0.0, Estimate(State(state), (x, 0.0, 0.0))))
    errors = reference.errors()
    assert (errors["matched_poses"], errors["position_m"]["max"]) == (3, 14)
    tracking, lost = describe_errors({"errors": errors})
    assert "10.0 mm RMSE" in tracking and "at 2 of 4" in tracking
    assert lost == "While lost: 1 pose, up to 14.00 m off"
