"""The console in a real browser: a page of it, and the steps that its tests share."""

from contextlib import contextmanager

from playwright.sync_api import expect

from support.web import TOKEN

expect.set_options(timeout=120_000)

HOSTILE = '<img src="x" onerror="window.ran = 1"><script>window.ran = 1</script> [link](javascript:void(0))'


@contextmanager
def opened(browser, server, token=TOKEN):
    """A page that must raise no error, break no rule of its policy, and ask only its own server."""
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(120_000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda m: m.type != "error" or "Failed to load" in m.text or faults.append(m.text))
        page.on("request", lambda r: (r.url.startswith(server.url) and "token" not in r.url) or faults.append(r.url))
        page.goto(server.url + (f"/#token={token}" if token else ""))
        yield page
        assert faults == []


def press(page, key, then):
    page.keyboard.press(key)
    expect(page.locator(then).first).to_be_visible()


def click(page, name, then):
    page.get_by_role("button", name=name).last.click()
    expect(page.locator(then).first).to_be_visible()


def visit(page, place, then):
    page.evaluate("place => location.hash = `#/${place}`", place)
    expect(page.locator(then).first).to_be_visible()
