"""The audit."""

from ._errors import ArtemisFlowError
from ._native.audit import ConsumerSummary, Finding, Report, audit

__all__ = ["AuditAssertionError", "CaptureError", "ConsumerSummary", "Finding", "Report", "audit"]


class CaptureError(ArtemisFlowError, ValueError):
    """A file cannot be judged: it is unreadable, no capture or saved trace, or without Core traffic to go by."""


class AuditAssertionError(ArtemisFlowError, AssertionError):
    """`Report.assert_clean` met a finding that was not allowed. The message holds the whole report."""
