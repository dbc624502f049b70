// The suite's servers name no address, and would listen on every one. Loaded first, this keeps them on loopback.
const dns = require("node:dns");
const { Server } = require("node:net");

const { listen } = Server.prototype;
const { lookup } = dns;

Server.prototype.listen = function (port, ...rest) {
  // The suite reads the port at once, so the address must not be looked up in a later tick.
  dns.lookup = (address, _options, done) => done(null, [{ address, family: 4 }]);
  try {
    return listen.call(this, port, "127.0.0.1", ...rest);
  } finally {
    dns.lookup = lookup;
  }
};
