import pytest

from support.web import serving


@pytest.fixture
def web(meridian):
    with serving(meridian) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    from support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, web):
    """The console, open on an empty inbox."""
    from support.console import opened

    with opened(browser, web) as page:
        page.get_by_text("Nothing needs you").wait_for()
        yield page


@pytest.fixture
def agent(meridian):
    """A harness that runs the lines of its prompt that start with `$ `."""
    return meridian.harness("agent", """sh -c "$(sed -n 's/^\\$ //p')" """)
