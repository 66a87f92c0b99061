// usage: node perfetto_engine.js FOLDER < requests > responses
// Perfetto's trace processor is built for a browser's web worker. This is as much of one as it needs.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const inFolder = (name) => path.join(process.argv[2], path.basename(name));
const responses = [];

class XMLHttpRequest {
  open(method, address) {
    this.response = fs.readFileSync(inFolder(address));
  }
  send() {}
}

const location = { href: "file:///engine_bundle.js" };
Object.assign(globalThis, { self: globalThis, location, XMLHttpRequest, WorkerGlobalScope: class {} });
console.log = console.error;
// It must not see `process`, or it takes itself to be a build for Node.
vm.compileFunction(fs.readFileSync(inFolder(location.href), "utf8"), ["process"])();

const channel = { postMessage: (bytes) => responses.push(Buffer.from(bytes)) };
self.onmessage({ data: channel });
setImmediate(() => {
  const requests = fs.readFileSync(0);
  for (let start = 0; start < requests.length; start += 1 << 20) {
    channel.onmessage({ data: requests.subarray(start, start + (1 << 20)) });
  }
  process.stdout.write(Buffer.concat(responses));
});
