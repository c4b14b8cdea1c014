import subprocess
import sys
from pathlib import Path

# The description cannot say that a label must not be blank, or that a source must exist.
_NOT_CHECKED = "positive_data_acceptance"
_REFUSALS = "checks.negative_data_rejection.expected-statuses = [400, 401, 404, 409, 413, 422]"


def test_schemathesis_finds_no_fault(taught):
    taught.score({"text": "free lunch"})
    Path("schemathesis.toml").write_text(_REFUSALS)
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{taught.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {taught.token}", "--request-timeout", "120"),
        *("--checks", "all", "--exclude-checks", _NOT_CHECKED, "--suppress-health-check", "all"),
        *("--phases", "examples,coverage,fuzzing", "--max-examples", "25", "--generation-deterministic"),
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    assert f"Tested: {len(taught.get('/openapi.json')['paths'])}" in result.stdout
