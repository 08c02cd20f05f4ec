// Write the events of a test run, as events.py does for the other runners.
"use strict";
const { appendFileSync } = require("fs");

const OWNER = "MERIDIAN_TEST_OWNER";
const LONGEST_ERROR = 1000;
const file = process.env.MERIDIAN_TEST_EVENTS;
let current = null;

class Run {
  constructor(runner) {
    this.runner = runner;
    this.titles = new Map();
  }

  write(kind, fields) {
    const event = { kind, runner: this.runner, run: String(process.pid), ...fields };
    event.error = (event.error || "").replace(/\x1b\[[\d;]*m/g, "").slice(0, LONGEST_ERROR);
    try {
      appendFileSync(file, JSON.stringify(event) + "\n");
    } catch (error) {
      // The check goes on unobserved.
    }
  }

  // `titles` are those of the groups around the test, and then its own. Tests that share them all are numbered.
  test(project, path, titles, outcome, error) {
    const id = `${path}::${project ? `[${project}] ` : ""}${titles.join(" > ")}`;
    const count = (this.titles.get(id) || 0) + 1;
    this.titles.set(id, count);
    const name = titles[titles.length - 1];
    this.write("test", { id: count > 1 ? `${id} (${count})` : id, file: path, name, outcome, error });
  }

  unloaded(path, error) {
    this.write("unloaded", { file: path, error });
  }

  end() {
    if (current !== this) return;
    this.write("end");
    current = null;
    delete process.env[OWNER];
  }
}

// Null if this run is inside another.
function begin(runner) {
  if (current || process.env[OWNER]) return null;
  process.env[OWNER] = String(process.pid);
  const run = (current = new Run(runner));
  run.write("begin");
  // A reader such as `head` that closes the pipe has not cut the tests short.
  process.on("uncaughtExceptionMonitor", (error) => error && error.code === "EPIPE" && run.end());
  return run;
}

module.exports = { begin, isThorough: "MERIDIAN_TEST_THOROUGH" in process.env };
