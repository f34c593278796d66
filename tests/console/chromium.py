"""Headless Chromium from PATH, which keeps off the network."""

import os
import shutil

from selenium import webdriver

from tests.conftest import require

FLAGS = (
    "headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
    "disable-component-update", "disable-sync", "window-size=1400,900",
)  # fmt: skip


def chromium():
    require(shutil.which("chromium") and shutil.which("chromedriver"), "Chromium with its driver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS, *(["no-sandbox"] if is_root else [])):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
