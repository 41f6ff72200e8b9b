// Starts the sandbox's Chromium with its own sandbox on.
const { chromium } = require("playwright-core");

exports.options = { executablePath: process.env.PADDOCK_BROWSER, chromiumSandbox: true };
exports.chromium = chromium;
exports.launch = (more) => chromium.launch({ ...exports.options, ...more });
