"""The page, in real Chromium, against a real worker."""

import http.server
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from devtools.broker_topics import PATIENCE

HOSTILE = (
    '<img src="/fetched" onerror="document.title=1"><script>document.title=1</script><a href=/x>free</a>'
)


@pytest.fixture(scope="module")
def browser(program):
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.set_default_timeout(1000 * PATIENCE)
    page.on("pageerror", lambda error: errors.append(error.message))
    yield page
    page.close()
    assert errors == []


def visit(page, site):
    page.goto(f"{site.url}/#token={site.token}")
    expect(page.locator("#model")).to_contain_text("Vocabulary")


def test_an_operator_starts_from_no_labels_by_keyboard(page, site):
    visit(page, site.start())
    expect(page.locator("#notices")).to_contain_text("needs 5 examples each of two labels")
    expect(page.locator("#review")).to_contain_text("Nothing to review")
    site.score(*({"text": f"{text} {letter}"} for text in (site.spam, site.ham) for letter in "abcde"))
    message, keys = page.locator("#review .message"), {}
    for _ in range(10):
        text = message.inner_text()
        label = "spam" if site.spam in text else "ham"
        if label in keys:
            page.keyboard.press(keys[label])
        else:
            keys[label] = str(len(keys) + 1)
            page.keyboard.type(f"n{label}\n")
        expect(message.filter(has_text=text)).to_have_count(0)
    expect(page.locator("#connection")).to_have_text("Live")
    assert site.counts() == {"ham": 5, "spam": 5}
    assert site.post("/v1/classify", {"text": "free prize"})["label"] == "spam"


def test_undo_takes_a_label_back_and_a_skip_writes_nothing(page, taught):
    taught.score({"text": "free lunch"}, {"text": "free cash prize"})
    visit(page, taught)
    message, result = page.locator("#review .message"), page.locator("#review-result")
    expect(message).to_have_text("free lunch")
    page.get_by_role("button", name="spam").click()
    expect(message).to_have_text("free cash prize")
    taught.wait_for_counts({"ham": 10, "spam": 11})
    for key, said in ("s", "Skipped."), ("u", "The skipped message is back."), ("u", "Took back spam."):
        page.keyboard.press(key)
        expect(result).to_have_text(said)
    expect(message).to_have_text("free lunch")
    taught.wait_for_counts({"ham": 10, "spam": 10})
    assert len(taught.read("labels")) == 22
    page.get_by_role("button", name="ham").click()
    taught.wait_for_counts({"ham": 11, "spam": 10})


def test_undo_names_the_earlier_label_that_returns(page, taught):
    taught.add("labels", {"id": "m1", "text": "free lunch", "label": "ham"})
    taught.score({"id": "m1", "text": "free lunch"})
    visit(page, taught)
    page.get_by_role("button", name="spam").click()
    expect(page.locator("#review-result")).to_have_text("Saved as spam.")
    taught.wait_for_counts({"ham": 10, "spam": 11})
    page.keyboard.press("u")
    expect(page.locator("#review-result")).to_have_text("Back to its earlier label, ham.")
    taught.wait_for_counts({"ham": 11, "spam": 10})


def test_every_panel_shows_the_stream(page, site):
    visit(page, site.start(snapshot_seconds=0.1))
    expect(page.locator("#lag path.line")).to_have_count(2)
    site.teach().wait_for_counts({"ham": 10, "spam": 10})
    site.add("in", {"body": "no text"})
    site.score(*[{"text": site.spam}] * 3, {"text": site.ham})
    expect(page.locator("#mix .headline")).to_have_text("75%spam overall")
    expect(page.locator("#throughput path.line")).to_have_count(3)
    recent = site.get("/v1/overview")["recent"]
    expect(page.locator("#accuracy")).to_contain_text(f"of {recent['messages']} labels")
    expect(page.locator("#confusion td")).to_have_text([str(n) for row in recent["confusion"] for n in row])
    expect(page.locator("#tokens > div", has_text="spam")).to_contain_text("cash")
    expect(page.locator("#snapshots")).to_contain_text("20 labels read")
    expect(page.locator("#dead-letters")).to_contain_text("no value for 'text'")

    page.get_by_label("Message to classify").fill("😀 Lunch and a FREE cash prize 1")
    expect(page.locator("#try-result strong")).to_have_text("spam")
    expect(page.locator("#try-result mark.against")).to_have_text("Lunch")
    expect(page.locator("#try-result mark", has_text="FREE")).to_be_visible()
    assert len(site.read("labels")) == 20


def test_an_explanation_adds_up_and_says_why_a_likely_label_is_unsure(page, site, mislabelled):
    site.add("labels", *mislabelled)
    site.start().score({"text": site.unusual})
    visit(page, site)
    expect(page.locator("#review .badge")).to_have_text("unusual")
    expect(page.locator("#model")).to_contain_text("Wrong or ambiguous labels")
    page.get_by_label("Message to classify").fill(site.unusual)
    result = page.locator("#try-result")
    expect(result.locator(".doubt")).to_contain_text("Unsure whatever the probability: too little")
    expect(result).to_contain_text("a length of 25 tokens")
    *parts, total = map(float, result.locator("li > :last-child, .total > :last-child").all_inner_texts())
    assert sum(parts) == pytest.approx(total, abs=0.05)
    assert total == pytest.approx(site.post("/v1/explain", {"text": site.unusual})["score"], abs=0.005)
    page.get_by_label("Message to classify").fill(site.spam)
    expect(result.locator("strong")).to_have_text("spam")
    expect(result.locator(".doubt")).to_have_count(0)


def test_hostile_text_stays_text_and_fits_a_narrow_screen(page, site):
    site.teach([HOSTILE, "constructor"]).start()
    site.score({"id": HOSTILE, "text": HOSTILE + "w" * 500})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 320, "height": 640})
    visit(page, site)
    page.get_by_label("Message to classify").fill(HOSTILE)
    expect(page.locator("#review .message")).to_have_text(HOSTILE + "w" * 500)
    expect(page.locator("#try-result .message")).to_have_text(HOSTILE)
    expect(page.locator("#tokens h3").first).to_have_text(HOSTILE)
    assert page.locator("main img, main script, main a").count() == 0
    assert page.title() == "stream-nb"
    assert all(url.startswith((f"{site.url}/static/", f"{site.url}/v1/")) for url in requests[1:])
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_policy_would_stop_markup_even_if_the_page_wrote_it(page, taught):
    visit(page, taught)
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("text => { document.body.innerHTML = text }", HOSTILE)
    elsewhere = taught.url.replace("127.0.0.1", "localhost")
    stopped = page.evaluate(
        """address => new Promise((done) => {
            const report = (event) => event.blockedURI === address && done(event.effectiveDirective);
            document.addEventListener("securitypolicyviolation", report);
            new Image().src = address;
        })""",
        f"{elsewhere}/healthz",
    )
    assert stopped == "img-src"


def test_another_sites_page_can_neither_read_nor_write(page, taught):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    attempt = "([url, options]) => fetch(url, options).then((answer) => answer.status, () => 'blocked')"
    label = {"method": "POST", "body": '{"text": "a", "label": "ham"}'}
    for path, options in [
        ("/healthz", {}),
        ("/v1/model", {"headers": taught.headers}),
        ("/v1/labels", label | {"headers": taught.headers}),
        ("/v1/labels", label | {"mode": "no-cors"}),
    ]:
        assert page.evaluate(attempt, [taught.url + path, options]) == "blocked"
    assert len(taught.read("labels")) == 20


def test_the_page_asks_for_the_token_and_outlasts_a_restart(page, site, monkeypatch):
    monkeypatch.setenv("STREAM_NB_TOKEN", "right")
    page.goto(site.teach().start().url)
    connection, token = page.locator("#connection"), page.get_by_label("Token", exact=True)
    expect(token).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.locator("#sign-in-error")).to_contain_text("not this worker's token")
    page.keyboard.type("right\n")
    expect(connection).to_have_text("Live")
    site.stop()
    expect(connection).to_have_text("Disconnected")
    site.start(http=site.url.removeprefix("http://"))
    expect(connection).to_have_text("Live")


def test_the_token_leaves_the_address_and_the_theme_follows_the_system_then_the_button(page, taught):
    page.emulate_media(color_scheme="dark")
    visit(page, taught)
    assert page.url == f"{taught.url}/"
    expect(page.locator("html")).to_have_css("background-color", "rgb(17, 20, 25)")
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator("html")).to_have_css("background-color", "rgb(245, 246, 248)")
