"""Opens a page in Chromium at a width, follows the summary's first link, and prints what it finds as JSON."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page, complaints, requests = browser.new_page(viewport={"width": int(sys.argv[2]), "height": 800}), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(sys.argv[1]).as_uri())
    found = {
        "cards": page.locator(".card").all_inner_texts(),
        "width": page.evaluate("document.documentElement.scrollWidth"),
    }
    page.locator(".card a").first.click()
    target = page.locator(".row:target")
    found |= {
        "target": target.inner_text(),
        "top": target.bounding_box()["y"],
        "rows": page.locator(".row[id]").count(),
    }
    print(json.dumps(found | {"complaints": complaints, "requests": requests}))
