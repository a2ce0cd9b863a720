"""The broker.xml of a `RealBroker`."""

from xml.etree import ElementTree

from .._errors import ArgumentError, ArgumentTypeError

_DEFAULTS = {
    "persistence-enabled": "false",
    "journal-type": "NIO",
    "jmx-management-enabled": "false",
    # It would halt a broker that a loaded machine or a debugger holds up.
    "critical-analyzer": "false",
    # Otherwise a nearly full disk blocks producers without a word.
    "max-disk-usage": "-1",
    # The periodic scan would race with tests of expiry on delivery.
    "message-expiry-scan-period": "-1",
}


def broker_xml(configuration: str, *, secured: bool) -> bytes:
    """`configuration` holds children of `<core>`. Each replaces the default of its name."""
    if not isinstance(configuration, str):
        raise ArgumentTypeError(f"configuration must be a str of XML, not {type(configuration).__name__}")
    try:
        core = ElementTree.fromstring(f"<core>{configuration}</core>")
    except ElementTree.ParseError as error:
        raise ArgumentError(f"configuration must be XML elements from inside broker.xml's <core>: {error}") from None
    if (core.text or "").strip():
        raise ArgumentError("configuration must be XML elements from inside broker.xml's <core>, not text or a path")
    for name, value in (_DEFAULTS | {"security-enabled": str(secured).lower()}).items():
        if core.find(name) is None:
            ElementTree.SubElement(core, name).text = value
    core.set("xmlns", "urn:activemq:core")
    return b"<configuration>" + ElementTree.tostring(core) + b"</configuration>"
