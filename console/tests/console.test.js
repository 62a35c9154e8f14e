// These run in order, as one visit.
import assert from "node:assert/strict";
import { readFile, rm, writeFile } from "node:fs/promises";
import test from "node:test";
import { browser, openPage, origin, site } from "./browser.js";

const { page, requests, faults } = await openPage();
const folder = process.env.TARN_SCREENSHOTS;

const see = (text, within = page) => within.getByText(text).first().waitFor();
const button = (name, on = page) => on.getByRole("button", { name, exact: true });
const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
const card = (name) => page.getByRole("region", { name, exact: true });
const seeState = (state) => page.locator(`.heading [data-state=${state}]`).waitFor();

// As the Back button does, which costs less than loading the page again.
const visit = (path) =>
  page.evaluate((to) => {
    history.pushState(null, "", to);
    dispatchEvent(new PopStateEvent("popstate"));
  }, path);

async function query(sql) {
  await page.getByRole("textbox", { name: "SQL" }).fill(sql);
  await page.keyboard.press("Control+Enter");
}

await test("the link signs in, and its secret leaves the address", async () => {
  await page.goto(site.link);
  await see("rates", card("Failing"));
  await see("tickets", card("Next"));
  assert.equal(page.url(), `${origin}/`);
});

await test("the lineage of 200 datasets is a few boxes, which open and can be traced", async () => {
  const boxes = page.locator(".vertex");
  assert.ok((await boxes.count()) < 40);
  assert.equal(
    await boxes.filter({ hasText: "finance.rates" }).getAttribute("data-state"),
    "failed",
  );
  assert.equal(await boxes.filter({ hasText: "mart.forecast" }).getAttribute("data-state"), "new");
  await boxes.filter({ hasText: "erp.*" }).click();
  await see("erp.ledger_189");
  const corners = await boxes.evaluateAll((all) =>
    all.map((box) => [box.offsetLeft, box.offsetTop]),
  );
  const overlap = (a, b) => a !== b && a[0] === b[0] && Math.abs(a[1] - b[1]) < 30;
  assert.ok(corners.length > 200 && !corners.some((a) => corners.some((b) => overlap(a, b))));
  await page.getByLabel("Trace a name").fill("mart.ledger");
  await page.getByText("erp.ledger_189").waitFor({ state: "detached" });
  assert.deepEqual(await boxes.locator("span").allTextContents(), [
    "erp-db",
    "erp",
    "erp.ledger_0",
    "erp.ledger_1",
    "mart.ledger",
  ]);
});

await test("a sync is found by keyboard, run, watched and seen to finish", async () => {
  await page.locator("main").focus();
  await page.keyboard.press("/");
  await page.keyboard.type("tickets");
  await page.keyboard.press("Enter");
  await see('{"after": 20000}');
  await button("Run").click();
  await card("Runs")
    .getByRole("row", { name: /Running/ })
    .getByRole("link")
    .click();
  await see("read a page of <b>tickets</b>");
  await see(/^[1-9]\d*,\d{3}$/, page.locator(".facts"));
  await seeState("running");
  await writeFile(`${site.folder}/go`, "");
  await seeState("succeeded");
  await see("Not a number", card("Rejected rows"));
  await follow("tickets");
  await see('{"after": 40000}');
});

await test("a sync is paused and resumed, and its run cancelled", async () => {
  await button("Pause").click();
  await seeState("paused");
  await button("Resume").click();
  await seeState("ok");
  await rm(`${site.folder}/go`);
  await button("Run").click();
  await button("Cancel").click();
  await see("Cancelled", card("Runs"));
});

await test("a failed run shows its error and hint", async () => {
  await visit("/syncs/rates");
  await card("Runs").getByRole("link").first().click();
  await seeState("failed");
  await see("extra_fields", page.locator(".fault .hint"));
});

await test("a column shows its description and its type in SQL", async () => {
  await visit("/datasets/mart.revenue/schema");
  await see("In <b>euros</b>.", page.getByRole("row", { name: /revenue/ }));
  await see("as INTEGER", page.getByRole("row", { name: /rank/ }));
});

await test("a schema change is accepted, and the next run applies it", async () => {
  await visit("/");
  await follow("Review");
  await see("stg.orders", page.getByRole("row", { name: /Column added: coupon/ }));
  await button("Accept").click();
  await page.getByRole("row", { name: /Accepted.*coupon/ }).waitFor();
  await page.getByLabel("Views").getByRole("link", { name: "Runs" }).click();
  await see("3 runs, oldest first");
  await button("Run").click();
  await page.locator("summary > [data-state=succeeded]").nth(3).waitFor();
  await follow("Tables");
  await see("Deletes found by a sweep every 24h");
  await follow("Definition");
  await see(/overrides:\s+orders:\s+cursor: placed_at/, card("Definition"));
});

await test("a million rows are paged through, and a page has its own address", async () => {
  const firstCell = page.locator(".grid tbody td").nth(1);
  await visit("/datasets/mart.visits");
  await see("Rows 1–100 of 1,000,000");
  await button("Next").click();
  await see(/^100$/, firstCell);
  await button("Last").click();
  await see(/^999900$/, firstCell);
  await page.getByLabel("Page", { exact: true }).fill("5001");
  await page.keyboard.press("Enter");
  await page.reload();
  await see(/^500000$/, firstCell);
  assert.equal(await page.locator(".grid tbody tr").count(), 100);
});

await test("a row that only the tail has is shown, with how far other engines are behind", async () => {
  await visit("/datasets/shop_stock");
  await see(/1 change; other engines read version 0/);
  await button("Next").click();
  await see("Rows 101–101 of about 100");
  await see(/^777$/, page.locator(".grid tbody td").nth(1));
});

await test("markup in a row is text, and numbers keep every digit", async () => {
  await visit("/datasets/shop.customers");
  await see('<script>document.title = "taken"</script><img src=x>');
  await see("9223372036854775807");
  assert.equal(await page.locator("main script, main img").count(), 0);
  await follow("Compare");
  await see("Bergen", page.locator("del"));
  await see("Tromsø", page.locator("ins"));
  await visit("/datasets/billing.payments");
  await see('{"cents": 12345678901234567890123, "note": "1.0\\""}');
});

await test("a query is run and downloaded, and a wrong one explained", async () => {
  await follow("SQL");
  await query("from shop.ordrs");
  await see("shop.orders", page.getByRole("alert"));
  await query("select count(*) as n, 12345678901234567890.123456789 as exact from mart.visits");
  await see("12345678901234567890.123456789", card("Rows"));
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button("Download CSV").click(),
  ]);
  assert.equal(
    await readFile(await download.path(), "utf8"),
    "n,exact\n1000000,12345678901234567890.123456789\n",
  );
});

await test("a webhook shows what it took and what it refused", async () => {
  await visit("/webhooks/payments");
  await see("pay_1");
  await see("the signature is missing, wrong or too old");
});

await test("an object's link leads to another, with a plot of its telemetry", async () => {
  await visit("/objects/Order?id=1");
  await card("Links").getByRole("link").click();
  await page.getByRole("img", { name: "A plot of 28 points" }).waitFor();
});

await test("accounts are connected through their provider, and one is disconnected", async () => {
  await follow("Connections");
  for (const slot of ["default", "spare"]) {
    await page.getByLabel("Slot").fill(slot);
    await button("Connect").click();
    await page.getByRole("row", { name: `${slot} TEAM` }).waitFor();
  }
  const spare = page.getByRole("row", { name: "spare" });
  page.once("dialog", (question) => question.accept());
  await button("Disconnect", spare).click();
  await spare.waitFor({ state: "detached" });
});

await test("what does not exist says so", async () => {
  await visit("/datasets/absent");
  await see('there is no dataset "absent"');
  await visit("/datasets/mart.forecast");
  await see("from its first run");
  await visit("/absent");
  await see("No page has this address");
});

await test("a pasted token is offered only what it may do", async () => {
  const { page: other } = await openPage();
  const signIn = async (token) => {
    await other.getByLabel("Token").fill(token);
    await button("Sign in", other).click();
  };
  await other.goto("/sources/shop");
  await signIn("wrong");
  await see("unknown, revoked or expired", other);
  if (folder) await other.screenshot({ path: `${folder}/sign-in.png` });
  await signIn(site.viewerToken);
  await see("Last success", other);
  assert.equal(await other.locator(".heading button").count(), 0);
  assert.equal(await other.getByRole("link", { name: "Connections" }).count(), 0);
  await button("Sign out", other).click();
  await see("Sign in to Tarn", other);
  assert.equal(await other.evaluate(() => localStorage.length), 0);
  await other.close();
});

await test("an export shows what it reads, and its run what it has sent", async () => {
  await visit("/exports");
  await follow("to-finance");
  await see("finance.balances");
  await visit(await page.locator("main a.code").last().getAttribute("href"));
  await see("finance.balances", card("Tables"));
});

await test("every page loads without a fault, and fits a phone", async () => {
  const runOf = async (path) => {
    await visit(path);
    return page.locator("main a.code").first().getAttribute("href");
  };
  const paths = [
    ...["/", "/sources", "/sources/shop", "/sources/shop/tables", "/sources/shop/changes"],
    "/sources/shop/definition",
    ...["/syncs", "/syncs/tickets", "/pipelines/reporting", "/exports", "/runs"],
    ...[
      await runOf("/pipelines/reporting"),
      await runOf("/datasets/support.tickets/versions"),
      await runOf("/syncs/rates"),
    ],
    "/datasets",
    ...["", "/schema", "/versions", "/diff"].map((tab) => `/datasets/shop.customers${tab}`),
    ...["/sql?q=from shop.orders", "/objects", "/objects/Order", "/objects/Customer?id=2"],
    ...["/connections", "/webhooks", "/webhooks/payments"],
  ];
  const tour = async (name, width, colorScheme) => {
    await page.setViewportSize({ width, height: 860 });
    await page.emulateMedia({ colorScheme });
    await page.mouse.move(0, 0);
    for (const [index, path] of paths.entries()) {
      await visit(path);
      if (path.startsWith("/sql")) await button("Run").click();
      await page.waitForFunction(() => !document.querySelector(".loading"));
      assert.equal(await page.locator(".fault button").count(), 0, path);
      assert.ok(
        await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
        path,
      );
      if (folder)
        await page.screenshot({ path: `${folder}/${name}-${String(index).padStart(2, "0")}.png` });
    }
  };
  if (folder) {
    await tour("light", 1440, "light");
    await tour("dark", 1440, "dark");
  }
  await tour("phone", 390, "light");
});

await test("no script failed, and no request went elsewhere or named the secret", () => {
  const secret = site.link.split("=")[1];
  assert.deepEqual(faults, []);
  assert.deepEqual(
    requests.filter(
      (to) => ![origin, site.provider].includes(new URL(to).origin) || to.includes(secret),
    ),
    [],
  );
});

await browser.close();
