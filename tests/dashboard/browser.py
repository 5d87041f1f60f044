"""The Chromium on the PATH, kept from calling home."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

HANDLERS = Path(__file__).with_name("handlers.py")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# This list replaces Playwright's, so it names the features that call out, too.
UNWANTED = (
    "AimEnabled,AutofillServerCommunication,HttpsUpgrades,LensOverlay,MediaRouter,"
    "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,"
    # An address bar that nobody sees takes two thirds of the time of opening a tab.
    "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,"
    "WebUIOmniboxPopup,WebUIReloadButton"
)
FLAGS = [
    f"--disable-features={UNWANTED}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def running_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def new_profile(browser):
    return browser.new_context(locale="en-US", timezone_id="UTC", reduced_motion="reduce")


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Sign in").click()
