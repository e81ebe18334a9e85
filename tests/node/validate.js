// Prints the Khronos validator's report on a glTF file, as JSON.
const fs = require("fs");
const path = require("path");
const validator = require("gltf-validator");

const file = process.argv[2];
const load = async (uri) => new Uint8Array(fs.readFileSync(path.resolve(path.dirname(file), decodeURIComponent(uri))));
validator
  .validateBytes(new Uint8Array(fs.readFileSync(file)), { externalResourceFunction: load, maxIssues: 0 })
  .then((report) => console.log(JSON.stringify(report)));
