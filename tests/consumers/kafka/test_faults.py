from contextlib import closing

from devtools.broker_faults import KINDS, Drill


def test_the_promise_holds_through_one_fault_of_each_kind(broker, client, tmp_path):
    with closing(Drill(broker, tmp_path, client, seed=1, patience=4)) as drill:
        report = drill.run(messages=20_000, faults=len(KINDS))
    assert report["predictions"] + report["dead_letters"] == 20_000
    assert report["models_compared"] >= 3
