"""report.html in Chromium, with no network. AUDIT_PICTURE=docs/audit.png also renews the manual's picture."""

import contextlib
import os

import pytest

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._audit import outcome, report
from support.audit import audited, chromium, clones, troubled_fleet


@pytest.fixture
def show(tmp_path):
    """The browser starts late, because its threads must not be there when the NVML worker forks."""
    requests, errors = [], []
    with contextlib.ExitStack() as stack:

        def show_report(built):
            page = stack.enter_context(chromium()).new_page()
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", lambda error: errors.append(error.message))
            page.on("console", lambda message: errors.append(message.text))
            page.goto(outcome.write(built, tmp_path)[-1].as_uri())
            return page

        yield show_report
    assert (requests, errors) == ([(tmp_path / "report.html").as_uri()], [])


def visible(page):
    return page.eval_on_selector_all(
        "tbody th", "cells => cells.filter(cell => cell.checkVisibility()).map(cell => cell.textContent)"
    )


def row(page, name):
    return page.locator("tbody tr").filter(has=page.get_by_role("rowheader", name=name, exact=True))


def said(page, name):
    return " ".join(row(page, name).text_content().split())


def colours(page, name):
    return row(page, name).locator(".gpu").evaluate_all("all => all.map(one => getComputedStyle(one).backgroundColor)")


def test_page_shows_every_kind_of_finding_and_filters(show, make_host):
    built = troubled_fleet(make_host)
    page = show(built)
    if os.environ.get("AUDIT_PICTURE"):
        page.set_viewport_size({"width": 1400, "height": 1020})
        page.screenshot(path=os.environ["AUDIT_PICTURE"])

    assert "13 hosts, 83 GPUs" in page.inner_text("header")
    assert page.locator("nav button").all_text_contents() == [
        "8 in policy",
        "0 with no policy",
        "0 without GPUs",
        "2 drifted",
        "2 in error",
        "1 unreachable",
        "4 with health findings",
        "1 awaiting a reboot",
        "3 unlike their peers",
        "1 under a power cap",
        "0 under a power budget",
        "0 out of service",
    ]
    assert page.locator("nav").bounding_box()["y"] < page.locator("table").bounding_box()["y"]
    assert visible(page)[:5] == ["train03", "train09", "train10", "train02", "train05"]
    assert "GPU 2-3: power_limit: wanted 560 W, actual 700 W" in said(page, "train02")
    assert "GPU 6: it is lost" in said(page, "train03")
    assert "GPU 5: VBIOS 96.00.30.00.01, where" in said(page, "train04")
    assert "GPU 0-1: ecc is set, and waits for a reboot" in said(page, "train05")
    assert "GPU count 7, where 8 of 9 like hosts have 8" in said(page, "train09")
    assert "No route to host" in said(page, "train10")
    assert "a cap of 60% is in force" in said(page, "infer2")
    assert "driver 535" in said(page, "infer3")
    assert "serial:1324521034567" in page.inner_text("#cards")

    fine = colours(page, "train01")[0]
    assert [colour == fine for colour in colours(page, "train02")] == [True] * 2 + [False] * 2 + [True] * 4
    marked = {"train01": 0, "train02": 2, "train03": 6, "train04": 5, "train05": 0, "train06": 1, "infer2": 0}
    assert len({colours(page, name)[index] for name, index in marked.items()}) == len(marked)

    for text, hosts in [
        ("INFER 535", ["infer3"]),
        ("power_limit", ["train02"]),
        (built["hosts"]["train07"]["gpus"][3]["uuid"], ["train07"]),
        (".*", []),
    ]:
        page.fill("#filter", text)
        assert (visible(page), page.inner_text("#shown")) == (hosts, f"{len(hosts)} of 13 hosts")
    page.fill("#filter", "")
    page.click("button.drift")
    assert visible(page) == ["train02", "train05"]
    page.click("button.drift")
    assert len(visible(page)) == 13


def test_names_stay_text(show, make_host):
    text = """</script><img src=x onerror="console.log(1)"> & 'é' {{ 7 * 7 }}"""
    found = audited(make_host("t4"))["row"]
    found["gpus"][0].update(name=text, serial=text)
    found.update(driver_version=text, error=text)
    page = show(report.build({text: found}, {text: text}))
    assert page.locator("img").count() == 0
    assert visible(page) == [text]
    assert said(page, text).count(text) == 4
    assert page.get_attribute("tbody .gpu", "title").count(text) == 2
    assert page.inner_text("#cards").count(text) == 2


def test_thousand_hosts_can_be_filtered(show, make_host):
    rows = clones(audited(make_host(*["h100"] * 8), {"persistence_mode": True, "power_limit": 500})["row"], 1000)
    page = show(report.build(rows, {}))
    assert visible(page) == list(rows)
    page.fill("#filter", "gpu99")
    assert visible(page) == ["gpu99", *(f"gpu99{digit}" for digit in range(10))]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
