#!/usr/bin/env node
// Runs the binary of this platform's package, which npm installs as an optional dependency.
"use strict";

const { spawn } = require("node:child_process");

const platform = `skillpkg-${process.platform}-${process.arch}`;

/** @returns {string} */
function binary() {
  try {
    return require.resolve(`${platform}/skillpkg${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    console.error(`error: the package \`${platform}\`, which holds the binary, is not installed`);
    console.error("\nhint: Install again without `--omit=optional`. If there is no such package, build skillpkg with Cargo.");
    process.exit(1);
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });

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
