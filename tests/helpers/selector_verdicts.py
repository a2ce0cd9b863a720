"""Which messages a selector matches, according to the engine and to Artemis's `FilterImpl`."""

from artemis_flow import BrokerError, Queue, ServerConsumer
from artemis_flow.packets import DeliverMessage
from real_artemis import LIGHT_JVM, NEWEST, _Jvm

INVALID_FILTER = 103


def verdicts(selectors, messages):
    """For each selector, "invalid" or a digit for each message."""
    queue = Queue("orders")
    for message in messages:
        queue.send(message)

    def verdict(selector):
        try:
            browser = ServerConsumer(0, queue, browse_only=True, selector=selector)
        except BrokerError as error:
            return "invalid" if error.code == INVALID_FILTER else repr(error)
        browser.receive_credits(-1)
        shown = {delivery.message_id for delivery in browser.take_deliveries()}
        return "".join(str(int(number + 1 in shown)) for number in range(len(messages)))

    return [verdict(selector) for selector in selectors]


class RealFilter(_Jvm):
    """The messages need an address, since no queue gives them one here."""

    def __init__(self, version=NEWEST, *, jvm=LIGHT_JVM):
        super().__init__("RealFilter", version, jvm)

    def _ask(self, verb, selectors, messages, **arguments):
        frames = [DeliverMessage(0, message).encode() for message in messages]
        return self.call(
            verb,
            selectors=",".join(selector.encode("utf-16-le").hex() for selector in selectors),
            messages=",".join(frame[13:-12].hex() for frame in frames),
            **arguments,
        )

    def verdicts(self, selectors, messages):
        return self._ask("verdicts", selectors, messages)

    def time(self, selector, messages, rounds):
        """The nanoseconds taken to try the selector on every message `rounds` times, and the count of matches."""
        return self._ask("time", [selector], messages, rounds=rounds)
