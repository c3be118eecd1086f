// Loaded into Node-RED and each of its threads. It prints each attempt to connect, listen or start a program, and lets none happen.
const childProcess = require('node:child_process');
const { writeSync } = require('node:fs');
const { Server, Socket } = require('node:net');
const { isMainThread } = require('node:worker_threads');

const report = (attempt) => writeSync(1, `ATTEMPT ${attempt}\n`);

Socket.prototype.connect = function (...args) {
  const { host, port, path } = args.flat()[0];
  report(`connect ${path ?? `${host}:${port}`}`);
  return this.destroy(new Error('The test allows no connection'));
};

// The first server is Node-RED's own.
let mayListen = isMainThread;
const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  if (!mayListen) return (report(`listen ${JSON.stringify(args[0])}`), this);
  mayListen = false;
  return listen.apply(this, args);
};

for (const method of ['spawn', 'fork']) {
  childProcess[method] = (program) => {
    report(`${method} ${program}`);
    throw new Error('The test allows no program');
  };
}
