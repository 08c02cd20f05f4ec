// Observe Vitest by listening to what it tells its reporters. Vitest has no way to add a reporter from outside:
// `--reporter` would replace the project's own.
"use strict";
const fs = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");
const events = require("./events.cjs");

const OUTCOMES = { pass: "passed", fail: "failed", skip: "skipped", todo: "skipped" };
let run = null;

// Load the file that holds the class `Vitest`. Vitest loads it next anyway, and reads its settings before it reports.
function attach(script) {
  const dist = path.join(path.dirname(fs.realpathSync(script)), "dist");
  for (const folder of ["chunks", "vendor"].map((name) => path.join(dist, name)).filter(fs.existsSync)) {
    for (const name of fs.readdirSync(folder).filter((each) => each.startsWith("cli-api."))) {
      import(pathToFileURL(path.join(folder, name)).href)
        .then(listen)
        .catch(() => {});
    }
  }
}

function listen(exported) {
  const { prototype } = Object.values(exported).find((each) => typeof each === "function" && each.name === "Vitest");
  const report = prototype.report;
  prototype.report = function (event) {
    try {
      hear(this, event);
    } catch (error) {
      if (run) run.end();
    }
    return report.apply(this, arguments);
  };
}

// The first name of each pair is that of Vitest 2, and the second that of Vitest 3 and later.
function hear(vitest, event) {
  if (event === "onInit" && events.isThorough) {
    for (const { config } of [vitest, ...vitest.projects]) {
      config.bail = 0;
      config.snapshotOptions.updateSnapshot = "none";
    }
  } else if (!run && (event === "onPathsCollected" || event === "onTestRunStart")) {
    run = events.begin("Vitest");
  } else if (run && (event === "onFinished" || event === "onTestRunEnd")) {
    for (const file of vitest.state.getFiles()) {
      if (!file.tasks.length && errorOf(file)) run.unloaded(file.filepath, errorOf(file));
      record(file, file, [], "");
    }
    run.end();
    run = null;
  }
}

// `inherited` is the error of a hook of a group around this one, such as `beforeAll`.
function record(file, group, titles, inherited) {
  const groupError = errorOf(group) || inherited;
  for (const task of group.tasks) {
    if (task.tasks) {
      record(file, task, [...titles, task.name], groupError);
      continue;
    }
    let outcome = OUTCOMES[task.result ? task.result.state : task.mode];
    if (groupError && task.mode !== "todo" && (task.mode !== "skip" || task.result)) outcome = "failed";
    if (task.fails && outcome === "passed") outcome = "skipped";
    if (outcome) run.test(file.projectName, file.filepath, [...titles, task.name], outcome, errorOf(task) || groupError);
  }
}

function errorOf(task) {
  const [error] = (task.result && task.result.state === "fail" && task.result.errors) || [];
  if (!error) return "";
  const places = String(error.stack || "").match(/^ +at .*/gm) || [];
  return [`${error.name}: ${error.message}`, ...places.slice(0, 5)].join("\n");
}

module.exports = { attach };
