// Drives one tab of a headless browser for the tests in Go. Each line of input is a command,
// and each line of output its reply.
//
//	node driver.mjs chrome|firefox PROGRAM

import { createInterface } from 'node:readline';
import puppeteer from 'puppeteer-core';

const [name, executablePath] = process.argv.slice(2);
// Neither browser may resolve a name, so that their own services reach nobody.
const settings = {
  chrome: {
    pipe: true,
    // It does not start as root with its sandbox.
    args: ['--disable-gpu', '--disable-quic', '--disable-component-update', '--host-resolver-rules=MAP * ~NOTFOUND', ...(process.getuid?.() === 0 ? ['--no-sandbox'] : [])],
    ignoreDefaultArgs: ['--hide-scrollbars'],
  },
  firefox: { extraPrefsFirefox: { 'network.dns.disabled': true, 'network.proxy.type': 0, 'ui.systemUsesDarkTheme': 0 } },
};
const browser = await puppeteer.launch({ browser: name, executablePath, timeout: 0, defaultViewport: { width: 1280, height: 800 }, ...settings[name] });
const page = await browser.newPage();
page.setDefaultTimeout(0);

/** @type {string[]} The exceptions, policy violations and requests that the page caused. */
const trouble = [];
page.on('pageerror', (error) => trouble.push(String(error)));
page.on('console', (message) => trouble.push(message.text()));
page.on('request', (request) => request.isNavigationRequest() || request.url().startsWith('data:') || trouble.push(`a request for ${request.url()}`));

const commands = {
  open: (url) => page.goto(url),
  eval: (expression) => page.evaluate(expression),
  press: (key) => page.keyboard.press(key),
  type: (text) => page.keyboard.type(text),
  click: (x, y) => page.mouse.click(x, y),
  resize: (width, height) => page.setViewport({ width, height }),
  // Only Chromium has these two.
  prefer: (scheme) => page.emulateMediaFeatures([{ name: 'prefers-color-scheme', value: scheme }]),
  async busy() {
    devTools ??= await page.createCDPSession();
    await devTools.send('Performance.enable', { timeDomain: 'threadTicks' });
    const { metrics } = await devTools.send('Performance.getMetrics');
    return metrics.find((metric) => metric.name === 'TaskDuration').value;
  },
};
let devTools;

for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...operands] = JSON.parse(line);
  const reply = await commands[command](...operands).then((value) => ({ value: String(value) }), (error) => ({ error: String(error) }));
  console.log(JSON.stringify({ ...reply, trouble: trouble.splice(0) }));
}
await browser.close();
