"""schemathesis, from the API's own reference. FUZZ_EXAMPLES asks for a longer run."""

import os

import hypothesis
import pytest
import schemathesis
from schemathesis.checks import not_a_server_error

pytestmark = pytest.mark.one_backend
SETTINGS = hypothesis.settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 6)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)


def test_no_request_gets_a_5xx_or_another_shape_of_error(api):
    api.fill()
    api.run_job("/admin/retrain", method="em")
    schema = schemathesis.openapi.from_dict(api.app.openapi())
    schema.app = api.app
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 35

    def try_out(case):
        response = case.call(headers={"Authorization": api.headers["authorization"]})
        case.validate_response(response, checks=[not_a_server_error])
        if response.status_code >= 400:
            assert response.json()["error"].keys() == {"code", "message"}

    # Deletions last, so that the others meet real images.
    for operation in sorted(operations, key=lambda each: "delete" in each.label.lower()):
        cases = hypothesis.strategies.one_of(
            operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        )
        SETTINGS(hypothesis.given(cases)(try_out))()
