"""What the broker's configuration says about our addresses. Some cases would put a message in a queue of the user's."""

import json
from typing import Any

from ... import BrokerError, Message, MessageType, WaitTimeoutError, whole_messages
from ...packets import SendMessage
from ..case import Skipped
from .bench import Bench
from .probe import DISABLE

# In the refusal of a `Broker`, which has no settings to differ from the defaults.
_NO_MANAGEMENT = "management messages"
# broker.xml's name: the names in management's answer, new and old, and the value that Artemis has by default.
_DEFAULTS: dict[str, tuple[tuple[str, ...], object]] = {
    "dead-letter-address": (("deadLetterAddress", "DLA"), ""),
    "expiry-address": (("expiryAddress",), ""),
    "max-delivery-attempts": (("maxDeliveryAttempts",), 10),
    "redelivery-delay": (("redeliveryDelay",), 0),
    "min-expiry-delay": (("minExpiryDelay",), -1),
    "no-expiry": (("noExpiry",), False),
    "auto-create-queues": (("autoCreateQueues",), True),
    "auto-create-addresses": (("autoCreateAddresses",), True),
    "send-to-dla-on-no-route": (("sendToDLAOnNoRoute",), False),
}


def ask_management(bench: Bench, properties: dict[str, str], *arguments: str) -> Any:
    """The answer, or None from a broker that has no management. Skips the case where the answer is withheld."""
    replies = bench.consumer()
    replies.grant(DISABLE)
    properties = {"_AMQ_ResourceName": "broker", "JMSReplyTo": replies.queue.name, **properties}
    request = Message.from_text(json.dumps(arguments), address="activemq.management", properties=properties)
    try:
        bench.call(replies.session, SendMessage(request, requires_response=True))
        frames = list(replies.consumer.wait_for_deliveries(timeout=max(1, bench.site.patience)))
        [reply] = whole_messages([*frames, *replies.consumer.take_deliveries()])
        answer = json.loads(Message(reply.body, message_type=MessageType.TEXT).as_text() or "")[0]
        if reply.properties.get("_AMQ_OperationSucceeded"):
            return answer
        if _NO_MANAGEMENT in str(answer):
            return None
        raise ValueError(answer)
    except (BrokerError, WaitTimeoutError, ValueError, LookupError) as error:
        raise Skipped(f"it depends on the broker's settings, which management did not give: {error}") from None
    finally:
        replies.consumer.close()
        replies.consumer.take_deliveries()


def address_settings(bench: Bench) -> dict[str, Any]:
    answer = ask_management(bench, {"_AMQ_OperationName": "getAddressSettingsAsJSON"}, bench.new_name())
    given = json.loads(answer or "{}")
    return {
        name: next((given[key] for key in keys if given.get(key) is not None), default)
        for name, (keys, default) in _DEFAULTS.items()
    }


def require_defaults(bench: Bench, *names: str) -> dict[str, Any]:
    """Skips the case unless these address settings are Artemis's own defaults. Returns them all."""
    settings = address_settings(bench)
    for name in names:
        if settings[name] != _DEFAULTS[name][1]:
            raise Skipped(f"the broker has {name} set to {settings[name]!r}")
    return settings


def require_wire_version(bench: Bench, version: int, difference: str) -> None:
    if bench.session.wire_version < version:
        raise Skipped(f"a known difference: {difference}")


def require_a_second_delivery(bench: Bench) -> None:
    """Skips the case unless a message whose delivery failed once comes straight back."""
    if require_defaults(bench, "redelivery-delay")["max-delivery-attempts"] in (0, 1):
        raise Skipped("the broker's max-delivery-attempts allows no second delivery")
