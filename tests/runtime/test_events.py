from datetime import UTC, datetime

from tests.support.widgets import Widget
from volumectl import Manager, ObjectMeta
from volumectl.runtime._correlator import Correlator, Report, Subject

SEEN = datetime(2030, 1, 1, tzinfo=UTC)


def report(message="m", name="a", event_type="Normal"):
    return Report(Subject("v1", "Pod", "ns", name, "uid"), "test", event_type, "Reason", message)


def test_from_the_tenth_distinct_message_they_fold_until_600_s_of_quiet():
    correlator = Correlator()
    names = [correlator.correlate(report(f"m{n}"), SEEN, n).name for n in range(12)]
    assert len(set(names)) == 10
    folded = correlator.correlate(report("m0"), SEEN, 600)
    assert (folded.name, folded.count, folded.message) == (names[9], 4, "(combined from similar events): m0")
    assert correlator.correlate(report("new"), SEEN, 1201).message == "new"


def test_each_object_and_type_has_a_burst_of_25_then_one_each_300_s():
    correlator = Correlator()
    assert sum(correlator.correlate(report(), SEEN, 0) is not None for _ in range(40)) == 25
    assert correlator.correlate(report(event_type="Warning"), SEEN, 0)
    assert correlator.correlate(report(name="b"), SEEN, 0)
    assert correlator.correlate(report(), SEEN, 299) is None
    assert correlator.correlate(report(), SEEN, 301).count == 42


def test_the_correlator_remembers_4096_objects_and_names_fit():
    correlator = Correlator()
    names = [correlator.correlate(report(name=f"{n}".ljust(253, "x")), SEEN, 0).name for n in range(5000)]
    assert max(map(len, names)) <= 253
    assert [len(each) for each in vars(correlator).values()] == [4096] * 3


def test_the_queue_holds_1000_and_recording_never_blocks(caplog):
    manager = Manager("test")
    events = manager.event_recorder()
    for number in range(1500):
        events.normal(Widget(metadata=ObjectMeta(namespace="ns", name="a")), "Reason", str(number))
    assert len(manager.internal.cluster.events._queue) == 1000
    assert caplog.text.count("too many are waiting") == 1
