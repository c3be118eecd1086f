// Runs inside the Node-RED under test: the `probe` node type, and the other end of node-red.mjs's IPC channel.
module.exports = function (RED) {
  RED.nodes.registerType('probe', function (config) {
    RED.nodes.createNode(this, config);
    this.on('input', (msg) => process.send({ probe: this.id, msg }));
  });
  // Only the test closes an idle connection, so none of its requests meets one that is being closed.
  RED.server.keepAliveTimeout = 0;
  RED.events.on('node-status', ({ id, status }) => process.connected && process.send({ id, status: status ?? {} }));
  RED.events.on('flows:stopping', () => process.connected && process.send({ stopping: true }));
  RED.events.on('flows:started', () => process.send({ started: true }));
  process.on('disconnect', () => process.kill(process.pid, 'SIGINT'));
  process.on('message', async ({ call, source, argument }) => {
    try {
      const result = await new Function('require', `return ${source}`)(require)(RED, argument);
      process.send({ call, result });
    } catch (error) {
      process.send({ call, error: error.stack });
    }
  });
};
