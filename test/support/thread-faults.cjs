// Preloaded into Node-RED's worker threads, so that a test can crash or hang them.
const { isMainThread } = require('node:worker_threads');

if (!isMainThread) {
  const channel = new BroadcastChannel('thread-faults');
  channel.unref();
  channel.onmessage = ({ data }) => {
    if (data === 'crash') throw new Error('a test has crashed it');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  };
}
