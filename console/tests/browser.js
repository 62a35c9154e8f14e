// One browser for all tests, on the site that tests/e2e/test_console.py has set up.
import { chromium } from "playwright-core";

export const site = JSON.parse(process.env.TARN_SITE);
export const origin = new URL(site.link).origin;

export const browser = await chromium.launch({
  executablePath: site.chromium,
  args: ["--disable-gpu", "--disable-quic"],
});

/** A page with storage of its own. It notes what it requests, and the faults of its scripts. */
export async function openPage() {
  const page = await browser.newPage({
    baseURL: origin,
    viewport: { width: 1440, height: 860 },
    reducedMotion: "reduce",
  });
  page.setDefaultTimeout(60_000);
  const requests = [];
  const faults = [];
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()),
  );
  return { page, requests, faults };
}
