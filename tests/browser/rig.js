// A server, a console for it, and a page in headless Chromium.
// MOOLI is the program, and PORT a free port for the server.

const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const { mkdtempSync, rmSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { chromium } = require("playwright-core");

const { MOOLI, PORT } = process.env;

/** Starts the program, and waits until it has printed something that matches `ready`. */
function launch(args, ready) {
  const child = spawn(MOOLI, args, { stdio: ["ignore", "pipe", "inherit"] });
  process.once("exit", () => child.kill("SIGKILL"));
  let output = "";
  return new Promise((resolve, reject) => {
    child.once("exit", () => reject(new Error(`mooli ${args} ended: ${output}`)));
    child.stdout.on("data", (chunk) => {
      const match = (output += chunk).match(ready);
      if (match) resolve({ child, found: match[0] });
    });
  });
}

class Rig {
  dir = mkdtempSync(join(tmpdir(), "mooli-"));
  consoles = [];
  /** Script errors, and requests for anything but the console. */
  faults = [];

  async start() {
    const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
    [this.browser] = await Promise.all([chromium.launch({ executablePath }), this.startServer()]);
  }

  async startServer() {
    this.server = (await launch(["--port", PORT, "--dir", this.dir], /Ready to accept/)).child;
  }

  async killServer() {
    this.server.kill("SIGKILL");
    await once(this.server, "exit");
  }

  /** Starts a console, and returns its link. */
  async link(...flags) {
    const { child, found } = await launch(["console", "-p", PORT, ...flags], /http:\S+(?=\n)/);
    this.consoles.push(child);
    return found;
  }

  /** Opens a link in a browser that has never been there. */
  async visit(link) {
    const page = await this.browser.newPage({ viewport: { width: 1280, height: 800 } });
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => this.faults.push(error.message));
    page.on("request", (request) => {
      if (!request.url().startsWith(new URL(link).origin)) this.faults.push(request.url());
    });
    await page.goto(link);
    return page;
  }

  /** Runs command lines, and returns the annotated replies. */
  cli(...lines) {
    const options = { input: lines.join("\n"), encoding: "utf8" };
    return execFileSync(MOOLI, ["cli", "-p", PORT, "-e", "--no-raw"], options).trim();
  }

  async stop() {
    await this.browser.close();
    this.consoles.forEach((child) => child.kill());
    await this.killServer();
    rmSync(this.dir, { recursive: true });
  }
}

module.exports = { Rig };
