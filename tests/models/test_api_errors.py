import pytest

from acp_server.models.errors import Fault, from_api
from tests.support.gemini import quota_failure, retry_info


@pytest.mark.parametrize(
    ("status", "message", "details", "fault", "way_out"),
    [
        (429, "Slow down", [quota_failure("RequestsPerMinute"), retry_info(7)], Fault.PASSING, "Try again"),
        (429, "Slow down", [retry_info(7), quota_failure("RequestsPerDay")], Fault.QUOTA, "another model"),
        (429, "Slow down", [retry_info(301)], Fault.QUOTA, "another model"),
        (429, "Quota exceeded, limit: 0, model: flash", [], Fault.QUOTA, "another model"),
        (429, "Quota exceeded, limit: 0.5", [], Fault.PASSING, "Try again"),
        (402, "No credit", [], Fault.QUOTA, "Google account"),
        (429, "Your project has exceeded its monthly spending cap", [retry_info(7)], Fault.OTHER, "Raise the cap"),
        (429, "Your prepayment credits are depleted", [], Fault.OTHER, "add credit"),
        (499, "The operation was cancelled", [], Fault.PASSING, "Try again"),
        (503, "Overloaded", "not a list", Fault.PASSING, "Try again"),
        (400, "API key not valid", [], Fault.ACCESS, "acp-server auth"),
        (403, "Permission denied", [None], Fault.ACCESS, "acp-server auth"),
        (404, "No such model", [], Fault.OTHER, "--model"),
        (400, "Corrupted thought signature", [], Fault.SIGNATURE, "new conversation"),
        (400, "The input token count (9) exceeds the maximum", [], Fault.OVERFLOW, "Send less"),
        (400, "Unsupported MIME type", [], Fault.INVALID, "Change the prompt"),
    ],
)
def test_an_error_gets_a_verdict_its_cause_and_a_way_out(status, message, details, fault, way_out):
    error = from_api(status, {"message": message, "details": details}, "flash")

    assert error.fault is fault
    assert f"({status}: {message})" in str(error)
    assert way_out in str(error)


@pytest.mark.parametrize(("delay", "seconds"), [("7s", 7), ("0.5s", 0.5), ("250ms", 0.25), ("soon", 0)])
def test_the_apis_delay_is_kept(delay, seconds):
    assert from_api(429, {"details": [{"retryDelay": delay}]}, "flash").wait == seconds


def test_a_gateways_error_page_becomes_one_short_line():
    text = str(from_api(502, {"message": "<html>\n" * 10_000}, "flash"))

    assert "\n" not in text
    assert len(text) < 700
