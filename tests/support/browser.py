"""Headless Chromium on a folder served from loopback, noting all that goes wrong."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect, sync_playwright

from support.needs import program

# As long as its other waits, for a busy machine.
expect.set_options(timeout=30_000)


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome")
        )
        yield browser
        browser.close()


@contextmanager
def tab(browser, address, width=1280, **options):
    """Fails on a console error, a dialog, a failed request, or one to another host (never sent)."""
    context = browser.new_context(base_url=address, viewport={"width": width, "height": 800}, **options)
    faults = []

    def keep_inside(route):
        if route.request.url.startswith(f"{address}/"):
            route.continue_()
        else:
            faults.append(f"outside request: {route.request.url}")
            route.abort()

    context.route("**/*", keep_inside)
    page = context.new_page()
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda problem: faults.append(str(problem)))
    page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
    page.on("response", lambda response: response.status >= 400 and faults.append(response.url))
    yield page
    context.unroute_all(behavior="ignoreErrors")
    context.close()
    assert faults == []
