import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# Seeded, and with no deadline: an example may be the one that compiles a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SCREENS = {"desktop": (1920, 1080), "laptop": (1366, 768), "phone": (390, 844)}


@pytest.fixture(scope="session")
def shared_data():
    """Real drives, bags and maps, kept beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data beside the repository")
    return folder


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(params=SCREENS)
def screen(request):
    """Runs a test at each of the sizes, as (width, height) in pixels."""
    return SCREENS[request.param]


@pytest.fixture
def open_page(browser):
    """Opens an HTML file offline. A script error, a dialog or a use of the network fails."""
    pages, trouble = [], []

    def open_file(path, screen=SCREENS["laptop"], fragment=""):
        size = {"width": screen[0], "height": screen[1]}
        pages.append(page := browser.new_page(viewport=size, offline=True))
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith("http") and trouble.append(sent.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield open_file
    for page in pages:
        page.close()
    assert trouble == []
