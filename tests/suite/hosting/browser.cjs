// Prints the issuer of a real OpenID Connect provider, reads where the registry is, and uses it in Chromium.
const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const axe = require("axe-core");
const { Provider } = require("oidc-provider");
const { chromium } = require("playwright-core");

function provider(issuer, url) {
  return new Provider(issuer, {
    clients: [{ client_id: "registry", client_secret: "secret", redirect_uris: [`${url}/login/callback`] }],
    claims: { email: ["email", "email_verified"], profile: ["preferred_username"] },
    findAccount: (_, id) => ({
      accountId: id,
      claims: () => ({ sub: id, email: id, email_verified: !id.startsWith("unverified") }),
    }),
  });
}

async function signIn(browser, address, email) {
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
  // The provider's own pages name a font on another host.
  await context.route((target) => target.hostname !== "127.0.0.1", (route) => route.abort());
  const page = await context.newPage();
  await page.goto(address);
  await page.getByRole("link", { name: "single sign-on" }).click();
  await page.locator("[name=login]").fill(email);
  await page.locator("[name=password]").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
  await page.locator("main h1").waitFor();
  return page;
}

async function logInTerminal(browser, { url, binary, home }) {
  const login = spawn(binary, ["login", url, "--browser"], { env: { HOME: home, SKILLPKG_HOME: home }, timeout: 90_000 });
  const [shown] = await once(login.stderr, "data");
  const [, code, address] = shown.toString().match(/code (\S+) at\s+(\S+)/);
  const page = await signIn(browser, address, "alice@example.com");
  assert.equal(await page.locator(".check-code").innerText(), code);
  const exit = once(login, "exit");
  await page.getByRole("button", { name: "Approve" }).click();
  assert.deepEqual(await exit, [0, null]);
  return page;
}

async function findAndReview(page, url) {
  await page.goto(url);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.type("tidy");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "for “tidy”" }).waitFor();
  await page.getByRole("link", { name: "@acme/tidy" }).press("Enter");
  await page.getByRole("button", { name: "Copy" }).press("Enter");
  await page.getByRole("button", { name: "Copied" }).waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), `skillpkg install @acme/tidy --registry ${url}`);
  assert.match(await page.locator("aside").innerText(), /run\.sh[^]*verified/);
  await page.getByRole("link", { name: "the script" }).click();
  await page.getByText("echo tidy").waitFor();
  await page.getByRole("link", { name: "Versions" }).click();
  await page.getByRole("link", { name: "since" }).click();
  await page.locator("ins", { hasText: "echo tidy" }).waitFor();
  await page.getByText("It can now do more").waitFor();
  await page.goto(`${url}/packages/@acme/tables/dependencies`);
  await page.getByRole("link", { name: "@acme/tidy" }).waitFor();
}

async function administer(page, url) {
  await page.goto(`${url}/tokens`);
  await page.getByLabel("Label").fill("release job");
  await page.getByRole("button", { name: "Create token" }).click();
  const headers = { authorization: `Bearer ${await page.locator(".copyable code").innerText()}` };
  assert.equal((await fetch(`${url}/v1/whoami`, { headers })).status, 200);
  await page.getByRole("row", { name: "release job" }).getByRole("button").click();
  await page.getByRole("row", { name: "release job" }).waitFor({ state: "detached" });
  assert.equal((await fetch(`${url}/v1/whoami`, { headers })).status, 401);

  await page.goto(`${url}/scopes/@acme`);
  await page.getByLabel("User").fill("bob");
  await page.getByRole("button", { name: "Add or change" }).click();
  await page.getByRole("link", { name: "Audit log of" }).click();
  await page.getByText("bob: reader").waitFor();
}

async function checkEveryPage(page, url) {
  const tidy = ["", "/files", "/files/run.sh", "/versions", "/diff", "/dependencies"].map((view) => `/packages/@acme/tidy${view}`);
  const others = ["/", "/search?q=表格", "/packages/markup", "/scopes/@acme", "/tokens", "/users", "/log", "/login"];
  const faults = [];
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  for (const [colorScheme, width] of [["light", 1280], ["dark", 360]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    for (const path of [...others, ...tidy]) {
      assert.equal((await page.goto(url + path)).status(), 200, path);
      assert.match(await page.title(), /skillpkg$/, path);
      if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) faults.push(`${path} is too wide`);
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => axe.run({ preload: false, runOnly: ["wcag2a", "wcag2aa", "wcag21aa"] }));
      faults.push(...violations.map((found) => `${path} ${colorScheme}: ${found.id} ${found.nodes[0].html}`));
    }
  }
  assert.deepEqual(faults, []);
}

async function main() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  console.log(issuer);
  console.info = console.error;
  const setup = await json(process.stdin);
  const { url } = setup;
  server.on("request", provider(issuer, url).callback());

  const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"]).toString().trim() });
  try {
    for (const email of ["carol@example.org", "unverified@example.com"]) {
      await (await signIn(browser, url, email)).getByText("verified email address at example.com").waitFor();
    }
    const newcomer = await signIn(browser, url, "carol@example.com");
    assert.equal((await newcomer.goto(`${url}/users`)).status(), 403);
    await newcomer.getByRole("button", { name: "Sign out" }).click();
    await newcomer.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.equal((await newcomer.goto(`${url}/login/callback?code=a&state=b`)).status(), 403);

    const page = await logInTerminal(browser, setup);
    await findAndReview(page, url);
    await administer(page, url);
    await checkEveryPage(page, url);
  } finally {
    await browser.close();
    server.close().closeAllConnections();
  }
}

main();
