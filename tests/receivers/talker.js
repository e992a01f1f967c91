// A Node receiver with many kinds of long-lived connection: talker.js PORT_OR_PATH [CERT KEY]. With
// TLS it offers HTTP/2. A request's `query` asks the PostgreSQL on port 5432, from a pool, and `after`
// does so once it has answered. It obeys `sleep`. `stream` sends one event and then nothing. An upgrade
// becomes a WebSocket that gets one ping. With `listen`, a connection to PostgreSQL runs LISTEN.
// It writes a line for each request to port 5140, if something listens there. With PROBES in its
// environment, it sends TCP keep-alive probes to PostgreSQL each second.
const fs = require('fs');
const http = require('http');
const http2 = require('http2');
const net = require('net');

const [address, cert, key] = process.argv.slice(2);
const idle = [];
const log = net.connect(5140, '127.0.0.1').on('error', () => {});

function ask(socket, type, text) {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(4 + text.length);
  socket.write(Buffer.concat([Buffer.from(type), length, Buffer.from(text)]));
  return new Promise(done => socket.on('data', function take(data) {
    if (/Z\0\0\0\x05[IT]$/.test(data.toString('latin1'))) done(socket.off('data', take));
  }));
}

function connect() {
  const socket = net.connect({ port: 5432, host: '127.0.0.1', noDelay: true });
  if (process.env.PROBES) socket.setKeepAlive(true, 1000);
  return ask(socket.on('error', () => {}), '', '\0\x03\0\0user\0shop\0database\0postgres\0\0');
}

async function query() {
  const socket = idle.pop() || await connect();
  await ask(socket, 'Q', 'BEGIN\0');
  idle.push(await ask(socket, 'Q', 'SELECT pg_sleep(0); COMMIT\0'));
}

function handle(request, response) {
  request.on('error', () => {}).resume().on('end', async () => {
    const orders = new URL(request.url, 'http://shop').searchParams;
    log.write('a request\n');
    if (orders.has('stream')) {
      response.writeHead(200, { 'Content-Type': 'text/event-stream', 'X-Accel-Buffering': 'no' });
      response.write('data: hello\n\n');
      return;
    }
    if (orders.has('listen')) await ask(await connect(), 'Q', 'LISTEN news\0');
    if (orders.has('query')) await query();
    if (orders.has('sleep')) await new Promise(done => setTimeout(done, orders.get('sleep')));
    response.end('success');
    if (orders.has('after')) query();
  });
}

const server = cert
  ? http2.createSecureServer(
    { cert: fs.readFileSync(cert), key: fs.readFileSync(key), allowHTTP1: true }, handle)
  : http.createServer({ keepAliveTimeout: 60000 }, handle);
server.on('upgrade', (request, socket) => {
  socket.on('error', () => {}).resume();
  socket.write('HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n');
  setTimeout(() => socket.write(Buffer.from([0x89, 0])), 100);
});
server.listen(address);
