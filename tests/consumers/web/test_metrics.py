import re
import subprocess
from pathlib import Path

from consumers.web.metrics import MAX_LABEL_VALUES

ROOT = Path(__file__).parents[3]


def promtool(program, *arguments, text=None):
    command = [program("promtool"), *arguments]
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_metrics_count_what_happened(site, program):
    site.teach(['sp"am\\', "ham"]).start(snapshot_seconds=0.01)
    site.add("in", "not JSON")
    site.score({"text": site.ham}, {"text": "zzz"})
    site.post("/v1/classify", {"text": site.spam})
    site.wait(lambda: site.metric("batch_seconds_count") and site.metric("snapshots_total"))
    site.wait(lambda: site.metric("predictions_total", via="stream") == 2)
    site.wait(lambda: site.metric("lag_bytes", stream="input") == 0)
    assert site.metric("predictions_total", status="unsure") == 1
    assert site.metric("predictions_total", label='sp"am\\', via="http") == 1
    assert site.metric("dead_letters_total", stream="input", reason="malformed") == 1
    assert site.metric("http_request_seconds_count", route="/v1/classify", code="200") == 1
    assert site.metric("labels_total") == 20
    assert site.metric("vocabulary_tokens") == site.service.model.usage().tokens
    assert site.metric("recent_accuracy") == site.service.counters.drift.accuracy > 0

    text = site.client.get("/metrics").text
    promtool(program, "check", "metrics", text=text)
    served = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE)) | {"stream_nb_lag_records"}
    assert all(name.startswith("stream_nb_") for name in served)
    alerting = re.findall(r"stream_nb_\w+", (ROOT / "config/alerts.yml").read_text())
    assert set(alerting) <= served
    documented = {f"stream_nb_{name}" for name in re.findall(r"`(\w+)`", (ROOT / "docs/http.md").read_text())}
    assert {name for name in served if "_process_" not in name} <= documented


def test_many_classes_share_a_series(site):
    events = [{"text": f"word{'x' * number}", "label": f"c{number}"} for number in range(60)]
    site.add("labels", *events * 5)
    site.start().post("/v1/classify", events)
    assert site.metric("predictions_total", label="OTHER") == 60 - MAX_LABEL_VALUES
    assert site.metric("predictions_total") == 60


def test_the_alert_rules_are_valid_and_fire(program):
    promtool(program, "check", "rules", ROOT / "config/alerts.yml")
    promtool(program, "test", "rules", Path(__file__).with_name("alert-cases.yml"))
