/** Creates Node's HTTP server, and passes its events to each client's `ClientConnection`. */
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { ClientConnection } from './client-connection';
import type { ProxyContext } from './context';
import { headText, without } from './headers';
import { refusalOfParseError } from './own-answers';
import { hasBody, mayUpgrade } from './request-head';

/** From this release Node reads the body of an upgrade itself, so such a request has to stay an ordinary one. */
const READS_UPGRADE_BODY = parseInt(process.versions.node) >= 25;

/** This server never listens. It is given each connection through the event `connection`. */
export function createServer(context: ProxyContext, clients: Map<Socket, ClientConnection>): http.Server {
  const { tls, headerTimeout, maxHeaderBytes } = context.settings;
  const options = {
    maxHeaderSize: maxHeaderBytes,
    requireHostHeader: false,
    // Each connection keeps these limits itself.
    headersTimeout: 0,
    requestTimeout: 0,
    keepAliveTimeout: 0,
    shouldUpgradeCallback: (request: IncomingMessage) => !READS_UPGRADE_BODY || !hasBody(request),
  };
  const server = tls
    ? https.createServer({ ...tls, ...options, handshakeTimeout: Math.ceil(headerTimeout * 1000) })
    : http.createServer(options);
  const connectionEvent = tls ? 'secureConnection' : 'connection';
  const tcpSocketOf = tls ? trackTcpSockets(server) : (socket: Socket) => socket;
  // Node would silently drop the headers beyond this count. Their total size is limited anyway.
  server.maxHeadersCount = 0;

  const onConnection = (socket: Socket): void => {
    if (clients.has(socket)) return;
    const { maxConnections } = context.settings;
    const client = new ClientConnection(socket, tcpSocketOf(socket), context);
    clients.set(socket, client);
    socket.on('close', () => clients.delete(socket));
    if (clients.size <= maxConnections) return;
    client.refuseAndClose({ status: 503, reason: `the proxy is at its limit of ${maxConnections} connections` });
  };

  const onRequest = (request: IncomingMessage, response: ServerResponse): void =>
    clients.get(request.socket)?.request(request, response);

  const onUpgrade = (request: IncomingMessage, socket: Socket, early: Buffer): void => {
    const client = clients.get(socket);
    socket.unshift(early);
    if (mayUpgrade(request)) return client?.request(request);
    // To decline the upgrade, the server is given the connection again, starting with this request without its Upgrade
    // header.
    client?.whenIdle(() => {
      const { method, url, httpVersion, rawHeaders } = request;
      socket.unshift(headText(`${method} ${url} HTTP/${httpVersion}`, without(/^upgrade\s*$/i, rawHeaders)), 'latin1');
      server.emit(connectionEvent, socket);
    });
  };

  const onClientError = ({ code = '' }: NodeJS.ErrnoException, socket: Socket): void => {
    const client = clients.get(socket);
    const refusable = code.startsWith('HPE_') && !socket.readableEnded;
    if (!client) socket.destroy();
    else if (refusable) client.refuseAndClose(refusalOfParseError(code, maxHeaderBytes));
    else client.abort();
  };

  return server
    .on(connectionEvent, onConnection)
    .on('request', onRequest)
    .on('checkContinue', onRequest)
    .on('checkExpectation', onRequest)
    .on('upgrade', onUpgrade)
    .on('clientError', onClientError)
    .on('connect', (_, socket: Socket) => {
      clients.get(socket)?.refuseAndClose({ status: 501, reason: 'the proxy does not pass this method on' });
    });
}

/** Gives the TCP socket under a TLS one, since only that can be reset. */
function trackTcpSockets(server: http.Server): (secure: Socket) => Socket {
  const sockets = new Map<string, Socket>();
  const keyOf = (socket: Socket): string => `${socket.localAddress} ${socket.remoteAddress} ${socket.remotePort}`;
  server.on('connection', (socket) => {
    const key = keyOf(socket);
    sockets.set(key, socket);
    socket.on('close', () => sockets.get(key) === socket && sockets.delete(key));
  });
  return (secure) => sockets.get(keyOf(secure)) ?? secure.destroy();
}
