// Observe Jest with a reporter. It is added after Jest has read its settings, since `--reporters` would replace the
// project's own.
"use strict";
const events = require("./events.cjs");

class Reporter {
  onRunStart() {
    this.run = events.begin("Jest");
  }

  onTestResult(test, file) {
    if (!this.run) return;
    const project = test.context.config.displayName;
    if (file.testExecError && !file.testResults.length) {
      this.run.unloaded(test.path, file.testExecError.message || file.failureMessage);
    }
    for (const result of file.testResults) {
      // A file has an error of its own if, for example, `afterAll` throws.
      const passed = file.testExecError ? "failed" : result.failing ? "skipped" : "passed";
      const outcome = { passed, failed: "failed" }[result.status] || "skipped";
      const titles = [...result.ancestorTitles, result.title];
      const error = (result.failureMessages || [])[0];
      this.run.test(project && project.name, test.path, titles, outcome, error);
    }
  }

  onRunComplete() {
    if (this.run) this.run.end();
  }

  getLastError() {}
}

function observed(settings) {
  const reporters = [...(settings.reporters || [["default", {}]]), [__filename, {}]];
  const thorough = events.isThorough ? { bail: 0, updateSnapshot: "none" } : {};
  return Object.freeze({ ...settings, ...thorough, reporters });
}

// The exports of the package `jest-config`, with a `readConfigs` that adds the reporter.
Reporter.withReporter = function (exported) {
  async function readConfigs(argv, ...more) {
    const read = await exported.readConfigs(argv, ...more);
    return argv.showConfig || argv.debug ? read : { ...read, globalConfig: observed(read.globalConfig) };
  }
  // Before Jest 26 the function is not async.
  const isKnown = exported.readConfigs && exported.readConfigs.constructor.name === "AsyncFunction";
  if (!isKnown) return exported;
  const properties = Object.getOwnPropertyDescriptors(exported);
  return Object.defineProperties({}, { ...properties, readConfigs: { value: readConfigs, enumerable: true } });
};

module.exports = Reporter;
