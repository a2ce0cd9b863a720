"""HTML, plots and DataFrames."""

import io
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import artemis_flow
from artemis_flow import ArgumentError, FlowCreditMessage, Message, Queue, ServerConsumer, Trace, audit, simulate, sweep
from artemis_flow.packets import DeliverMessage, Packet

DATA = Path(__file__).parents[1] / "data"
STUCK = DATA / "captures" / "expired-large-2.11.0.pcap"
NASTY = "<b>$\\x{$&\x1b"


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def played(*credits, name="orders", capacity=10_000):
    """A consumer that has had these credits, with one 175-byte message waiting if the queue's name has six letters."""
    consumer = ServerConsumer(0, Queue(name), trace_capacity=capacity)
    consumer.queue.send(bytes(100))
    for value in credits:
        consumer.receive_credits(value)
    return consumer


def line(ax):
    return next(line for line in ax.lines if line.get_label().startswith(("consumer", "session")))


def marked(ax, name):
    return [tuple(point) for marks in ax.collections if marks.get_gid() == name for point in marks.get_offsets()]


def spells(ax):
    bars = next(bars for bars in ax.collections if bars.get_gid() == "no-credit")
    return [tuple(path.get_extents().intervalx) for path in bars.get_paths()]


def test_a_packet_shows_each_field_with_its_bytes_and_value():
    html = FlowCreditMessage(3, -2, 10)._repr_html_()
    for part in ("SESS_FLOWTOKEN", "00 00 00 15", ">21<", ">70<", "consumer_id", "ff ff ff fe", ">-2<"):
        assert part in html


def test_every_recorded_packet_shows_and_no_password_does():
    for stream in (DATA / "streams").glob("large-*.bin"):
        for packet in artemis_flow.FrameDecoder().feed(stream.read_bytes()):
            assert len(packet._repr_html_()) < 10_000
    create_session = Packet.decode((15).to_bytes(4) + bytes([30]) + bytes(8) + b"s3cret")
    html = create_session._repr_html_()
    assert "hidden" in html
    assert b"s3".hex(" ") not in html


def test_names_and_properties_stay_text():
    consumer = played(1, -1, name=NASTY)
    with pytest.raises(artemis_flow.CreditAfterDisableError):
        consumer.receive_credits(1)
    packet = DeliverMessage(0, Message(address=NASTY, properties={NASTY: NASTY}))
    for shown in (consumer, consumer.queue, consumer.trace, audit(consumer.trace), packet):
        html = shown._repr_html_()
        assert ("&lt;b&gt;" in html, "<b>" in html, "\x1b" in html) == (True, False, False)
    consumer.trace.plot().figure.savefig(io.BytesIO())


def test_html_stays_small():
    result = simulate(0, consumers=[0.001] * 50, messages=5000, queue="q" * 100_000)
    for shown in (result, result.trace, audit(result.trace), sweep(range(100), messages=1)):
        html = shown._repr_html_()
        assert len(html) < 20_000
        assert "not shown" in html


def test_html_needs_no_extra_and_the_rest_names_it():
    script = """if True:
        import sys, pytest, artemis_flow
        sys.modules.update(pandas=None, matplotlib=None, numpy=None)
        swept = artemis_flow.sweep([0], messages=1)
        result = swept.recommended
        assert all(shown._repr_html_() for shown in (swept, result, result.trace, artemis_flow.audit(result.trace)))
        for call in (swept.plot, swept.to_dataframe, result.to_dataframe, result.trace.plot, result.trace.to_dataframe):
            with pytest.raises(ImportError, match=r"`pip install matplotlib pandas`.*notebook") as caught:
                call()
            assert isinstance(caught.value, artemis_flow.ArtemisFlowError)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_plot_marks_what_happened_on_the_given_axes():
    _, ax = plt.subplots()
    assert played(1, 0, 50).trace.plot(ax) is ax
    assert line(ax).get_drawstyle() == "steps-post"
    assert [marked(ax, name) for name in ("grant", "delivery", "reset")] == [[(2, 1), (6, 50)], [(4, -174)], [(5, 0)]]
    assert spells(ax) == [(1, 2), (4, 6)]


def test_a_finding_is_pinned_at_its_time():
    trace = Trace.load(STUCK)
    [finding] = audit(trace).errors
    [pin] = [text for text in trace.plot().texts if text.get_text().startswith("credit-leak")]
    assert pin.xy[0] == pytest.approx(finding.time - trace.events[0].time, abs=1e-5)
    assert not trace.plot(findings=False).texts
    assert not trace.plot(end=1).texts
    [pin] = trace.plot(by_event=True).texts
    assert trace.events[pin.xy[0] - 1].time == finding.time


def test_a_finding_without_a_time_is_pinned_at_its_event():
    pin = played(1000, 2**31 - 1, 5).trace.plot().texts[0]
    assert (pin.get_text(), pin.xy) == ("credit-overflow", (5, 825 + 2**31 - 1 - 2**32))


def test_thinning_keeps_the_extremes_and_the_time_without_credit():
    wobble = [5, -5] * 5000
    trace = played(1000, *wobble, 9000, -9000, *wobble, -7000, 7000, *wobble, capacity=100_000).trace
    thin, whole = trace.plot(max_points=100), trace.plot(max_points=100_000)
    ys = line(thin).get_ydata()
    assert (len(ys) <= 100, min(ys), max(ys), ys[-1]) == (True, -6175, 9825, 825)
    assert spells(thin) == spells(whole)


def test_a_plot_can_be_narrowed():
    trace = simulate(0, consumers=[0.01] * 12, messages=240).trace
    assert trace.plot().get_title("right") == "10 of 12 consumers"
    only = line(trace.plot(consumers=[11], start=0.05, end=0.1))
    assert (only.get_label(), min(only.get_xdata()), max(only.get_xdata())) == ("consumer 11 on q", 0.05, 0.1)
    with pytest.raises(ArgumentError, match="consumers names 12"):
        trace.plot(consumers=[12])


@pytest.mark.parametrize("name", ["unbounded-2.56.0", "reconnect-2.56.0", "window-zero-polling-2.56.0"])
def test_captures_plot(name):
    assert len(line(Trace.load(DATA / "captures" / f"{name}.pcap").plot()).get_xdata()) > 1


def test_an_unknown_balance_is_dashed_and_never_called_dry():
    capture = (DATA / "captures" / "small-window-2.56.0.pcap").read_bytes()
    offset = 24
    while offset < len(capture) * 0.7:
        offset += 16 + int.from_bytes(capture[offset + 8 : offset + 12], "little")
    ax = Trace.load(io.BytesIO(capture[:24] + capture[offset:])).plot()
    assert ("change only" in line(ax).get_label(), spells(ax)) == (True, [])
    assert ax.get_legend().get_lines()[0].get_linestyle() == "--"


def test_an_empty_trace_shows():
    trace = artemis_flow.ServerSession().trace
    assert ("0 events" in trace._repr_html_(), len(trace.to_dataframe()), trace.plot().get_legend()) == (True, 0, None)


def test_a_trace_dataframe_holds_the_events():
    trace = Trace.load(STUCK)
    frame = trace.to_dataframe()
    dtypes = frame.dtypes.astype(str)
    assert list(dtypes[["time", "kind", "balance", "unlimited"]]) == ["float64", "category", "Int64", "bool"]
    for name in ("session", "consumer_id", "kind", "detail", "credits", "size", "balance", "message_id"):
        column = frame[name].astype(object)
        assert list(column.where(column.notna(), None)) == [getattr(event, name) for event in trace]
    assert list(frame.time) == pytest.approx([event.time for event in trace], abs=1e-6)


def test_reports_and_simulations_convert():
    found, clean = audit(STUCK).to_dataframe(), audit(played(1000).trace).to_dataframe()
    assert ("credit-leak" in list(found.code), len(clean)) == (True, 0)
    assert list(found.dtypes.astype(str)) == list(clean.dtypes.astype(str))
    swept = sweep([0, 4096], consumers=[0.001, 0.01], messages=100)
    assert swept.to_dataframe().latency_p99.to_dict() == {one.window: one.latency.p99 for one in swept.results}
    assert swept.recommended.to_dataframe().messages.sum() == 100
    throughput, _, _ = swept.plot()
    assert list(throughput.lines[0].get_ydata()) == [one.throughput for one in swept.results]


def test_a_packet_with_many_properties_stays_small():
    message = Message(b"", properties={f"p{number}": number for number in range(20_000)})
    html = DeliverMessage(7, message)._repr_html_()
    assert len(html) < 50_000
    assert "fields not shown" in html
    assert "delivery_count" in html


def test_a_producers_balance_is_in_the_ledger_the_dataframe_and_the_plot():
    trace = Trace.load(Path(__file__).parents[1] / "data" / "captures" / "hog-2.56.0.pcap")
    [producer] = audit(trace).producers
    events, [balance] = trace.to_dataframe(), audit(trace).to_dataframe("producers").balance
    assert balance == producer.balance == producer.granted - events[events.kind == "send"]["size"].sum()
    assert [row for row in str(trace).splitlines() if "send to" in row][-1].endswith(f" {producer.balance}")
    drawn = {one.get_label(): one for one in trace.plot(producers=True).lines}
    assert drawn["session 1, producer on orders"].get_ydata()[-1] == producer.balance
    assert not any("producer" in one.get_label() for one in trace.plot().lines)
    assert "producer on" in audit(trace)._repr_html_()
