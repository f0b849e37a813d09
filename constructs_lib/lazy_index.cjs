// A provider package's entry point requires every resource it has. Beside it lies lazy-index.js,
// which requires each one on first use; send the first to the second.
const Module = require("node:module");

const ENTRY_POINT = /(@cdktf[\\/]provider-\w+[\\/](?:.*[\\/])?lib[\\/])index\.js$/;
const resolveFilename = Module._resolveFilename;

Module._resolveFilename = function (...args) {
  return resolveFilename.apply(this, args).replace(ENTRY_POINT, "$1lazy-index.js");
};
