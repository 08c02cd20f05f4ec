// Attach an observer to Jest and to Vitest when a Node in a check starts one. NODE_OPTIONS leads here.
"use strict";

function attach() {
  const Module = require("module");
  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    return request === "jest-config" ? require("../for_jest.cjs").withReporter(loaded) : loaded;
  };
  const script = process.argv[1] || "";
  if (/vitest(\.mjs)?$/.test(script) && require("worker_threads").isMainThread) {
    require("../for_vitest.cjs").attach(script);
  }
}

if (process.env.MERIDIAN_TEST_EVENTS && !process.env.MERIDIAN_TEST_OWNER) {
  try {
    attach();
  } catch (error) {
    // A runner that we do not understand runs unobserved.
  }
}
