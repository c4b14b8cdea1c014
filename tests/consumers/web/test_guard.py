import logging
import re
from pathlib import Path

import httpx
import pytest

from consumers.web.endpoints import Endpoints
from stream_nb.errors import SettingsError


def test_only_the_health_routes_and_the_page_need_no_token(taught):
    routes = [
        (verb, path) for path, verbs in taught.get("/openapi.json")["paths"].items() for verb in verbs
    ] + [("get", "/"), ("get", "/openapi.json")]
    with httpx.Client(base_url=taught.url, trust_env=False) as stranger:
        for headers in {}, {"Authorization": "Bearer wrong"}, {"Authorization": taught.token}:
            codes = {
                path: stranger.request(
                    verb, path, headers=headers, params={"token": taught.token}
                ).status_code
                for verb, path in routes
            }
            assert {path for path, code in codes.items() if code != 401} == {"/", "/healthz", "/readyz"}


def test_another_site_is_refused_even_with_the_token(site):
    site.start(http_hosts=["filter.example"])
    for headers, status in [
        ({"Origin": site.url}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example"}, 403),
        ({"Host": "filter.example:8080"}, 200),
        ({"Origin": "https://filter.example"}, 200),
    ]:
        response = site.client.get("/v1/model", headers=headers)
        assert response.status_code == status, headers
        assert "access-control-allow-origin" not in response.headers


def test_a_made_token_is_shown_as_a_link_and_a_given_one_never(site, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("consumers"), "propagate", True)
    caplog.set_level(logging.INFO, "consumers")
    site.start().stop()
    assert f"{site.url}/#token={site.token}" in caplog.text
    assert len(site.token) >= 40
    monkeypatch.setenv("STREAM_NB_TOKEN", "a-given-secret")
    assert site.start().token == "a-given-secret"
    assert "a-given-secret" not in caplog.text


def test_a_failed_request_is_logged_without_the_message(site, caplog, monkeypatch):
    def fail(_, body, *more):
        raise ValueError(body.data)

    monkeypatch.setattr(logging.getLogger("consumers"), "propagate", True)
    monkeypatch.setattr(Endpoints, "_classify", fail)
    assert site.start().client.post("/v1/classify", json=[{"text": "private words"}]).status_code == 500
    site.wait(lambda: "a request failed with ValueError" in caplog.text)
    assert "private words" not in caplog.text


def test_messages_under_review_reach_no_file(taught):
    taught.post("/v1/classify", {"text": "private words"})
    assert taught.get("/v1/review")["messages"][0]["excerpt"] == "private words"
    taught.stop()
    assert not [path for path in Path().rglob("*") if path.is_file() and b"private" in path.read_bytes()]


def test_a_bad_or_taken_address_is_named(site):
    with pytest.raises(SettingsError, match="write HOST:PORT"):
        site.start(http="localhost")
    address = site.start().url.removeprefix("http://")
    with pytest.raises(SettingsError, match=re.escape(f"cannot listen on {address}")):
        site.start(http=address)
