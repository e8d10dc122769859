"""report.html in a real browser."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from studies import write_runs

from rlexp.analysis.report import report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;%{x}"


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_works_offline_and_markup_stays_text(tmp_path):
    noise = np.arange(6)
    for env in ("cartpole", "acrobot"):
        write_runs(tmp_path, [f"env={env}", "algorithm=reinforce"], noise + 490)
        write_runs(tmp_path, [f"env={env}", "algorithm.lr=0.1"], noise + 20)
        write_runs(tmp_path, [f"env={env}", "algorithm.lr=0.001"], noise + 90)
    write_runs(tmp_path, ["algorithm.lr=0.1"], [5], "failed", first_seed=6, error=MARKUP)
    write_runs(tmp_path, ["algorithm=ppo"], [70], "running")
    for table in tmp_path.glob("a/dqn*/seed-[01]/eval.csv"):  # Blank predicted returns.
        table.write_text(table.read_text().replace(",2\n", ",\n", 1 + ("seed-1" in str(table))))
    for config in tmp_path.glob("a/reinforce*/*/config.yaml"):
        text = config.read_text().replace("algorithm: reinforce", f"algorithm: '{MARKUP}'")
        config.write_text(text.replace("name: a", f"name: '{MARKUP}'"))
    report([tmp_path], tmp_path)
    figures = ["across", "curves", "intervals", "pairs", "profiles", "sensitivity"]
    for suffix in ("pdf", "png"):
        assert sorted(path.stem for path in tmp_path.glob(f"report/*.{suffix}")) == figures

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
        complaints, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(str(complaint)))
        page.on("request", lambda request: requests.append(request.url))
        address = (tmp_path / "report.html").as_uri()
        page.goto(address)

        def drawn(plot):
            return page.evaluate(f"document.getElementById('{plot}').data")

        page.select_option("#task", "CartPole-v1")
        expect(page.locator("h1")).to_contain_text(MARKUP)
        expect(page.locator("#summary")).to_contain_text(f"{MARKUP} beats dqn lr=0.001 and dqn")
        expect(page.locator("#runs")).to_contain_text("rlexp-train --repeat")
        legend = page.locator("#curves .legendtext").first.text_content()
        assert legend.replace(" ", "") == MARKUP.replace(" ", "")  # Its lines are wrapped.
        assert page.locator("img, main b, main a[href]").count() == 0

        assert len(drawn("curves")) == 3 * 2 + 1  # Lines and bands, and the run that is not over.
        page.uncheck("#bands")
        page.check("#singles")
        assert len(drawn("curves")) == 3 + 20
        for axis, end in {"steps": 100, "episodes": 10, "seconds": 2}.items():
            page.select_option("#axis", axis)
            assert drawn("curves")[0]["x"][-1] == end
        assert drawn("intervals")[0]["x"] == [492.5]
        page.select_option("#score", "area")
        assert drawn("intervals")[0]["x"] == pytest.approx([251.25], abs=0.1)
        assert drawn("matrix")[0]["text"][0] == ["", "1.00*", "1.00*"]
        assert page.locator("#sensitivity > div").count() == 1
        expect(page.locator("#diagnostics")).to_contain_text("predicted discounted return")

        expect(page.locator("#settings tr", has_text="algorithm.lr").first).to_contain_text("0.001")
        expect(page.locator("#caveats")).to_be_empty()

        for first in ("20.0", "495.0"):
            page.locator("#runs").get_by_role("button", name="final").click()
            expect(page.locator("#runs tbody td").nth(3)).to_have_text(first)
        page.fill("#filter", "DQN 0.001")
        expect(page.locator("#runs tbody tr")).to_have_count(6)
        page.fill("#filter", "nothing")
        expect(page.locator("#shown")).to_contain_text("0 of 4 match")
        page.fill("#filter", "")
        page.select_option("#task", "All tasks")
        assert len(drawn("profiles")) == 3 * 2
        expect(page.locator("#runs")).to_be_hidden()
    assert (complaints, requests) == ([], [address])
