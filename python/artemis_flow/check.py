"""Is this client, or this broker, right? Numbered cases, as `artemis-flow check` runs them."""

from ._check.broker import broker_cases, check_broker
from ._check.case import Case
from ._check.client import check_client, client_cases
from ._check.report import CaseResult, CheckReport

__all__ = ["Case", "CaseResult", "CheckReport", "broker_cases", "check_broker", "check_client", "client_cases"]
