#!/usr/bin/env node
// Runs the binary of this platform's package, which npm installs as an optional dependency.
"use strict";

const { spawn } = require("node:child_process");

const platform = `skillpkg-${process.platform}-${process.arch}`;

/**
 * @param {string} cause
 * @param {string} hint
 * @returns {never}
 */
function fail(cause, hint) {
  console.error(`error: ${cause}\nhint: ${hint}`);
  process.exit(1);
}

/** @returns {string} */
function binary() {
  try {
    return require.resolve(`${platform}/skillpkg${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(
      `the package \`${platform}\`, which holds the binary, is not installed`,
      "Install again without `--omit=optional`. On Alpine, or if there is no such package, build skillpkg with Cargo.",
    );
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`cannot run the binary: ${error.message}`, "Build skillpkg with Cargo."));

// A service manager or an MCP client signals only this process.
/** @type {NodeJS.Signals[]} */
const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
for (const signal of signals) {
  process.on(signal, () => child.kill(signal));
}
child.on("exit", (code, signal) => {
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exitCode = code ?? 1;
});
