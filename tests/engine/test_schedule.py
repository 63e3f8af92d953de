from edithero_data.engine.jobs import AttemptResult
from edithero_data.engine.plan import Credit, Plan
from edithero_data.engine.schedule import Schedule
from edithero_data.engine.vocabulary import Label


def test_hosts_that_only_take_retextures_get_a_chain_but_do_not_crowd_out_the_rest():
    hosts = [Plan(f"h{n}", f"h{n}", "", "train", Label("cart"), Credit(""), None, ()) for n in range(6)]
    schedule = Schedule(hosts, ("M", "P"), (3, 3), 0)
    while wave := schedule.wave(12):
        for attempt in wave:
            replaces = ("replace",) * 3 if attempt.plan.host in ("h0", "h1") else ()
            schedule.record(attempt, AttemptResult(("retexture",) * 3 if attempt.recipe == "M" else replaces))
    assert len({attempt.plan.host for attempt, _ in schedule.made}) == 6
    assert sum(attempt.recipe == "P" for attempt, _ in schedule.made) >= 7
