// A Node receiver that calls other services: caller.js PORT [BACKGROUND...].
// A request's `do` lists steps as NAME:NUMBER, joined by `-`. It also obeys `sleep`, `status` and
// `stream`, as shop.js does. `steps` and `backgrounds` below have the names.
const dgram = require('dgram');
const http = require('http');
const http2 = require('http2');
const https = require('https');
const net = require('net');

const { POOL = 16, REDIS = 6379, API_HOST = '127.0.0.1' } = process.env;
const pause = ms => new Promise(done => setTimeout(done, ms));
const dial = to => Number(to) ? net.connect({ port: to, host: '127.0.0.1', noDelay: true })
  : net.connect(to);

// One connection, whose answers come in the order of its questions. `end` matches an answer's end.
class Client {
  constructor(to, end) {
    this.socket = dial(to).setEncoding('latin1').on('error', () => {});
    this.waiting = [];
    this.socket.on('data', text => (text.match(end) || []).forEach(() => this.waiting.shift()?.()));
  }

  ask(bytes) {
    this.socket.write(bytes);
    return new Promise(done => this.waiting.push(done));
  }
}

function message(type, text) {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(4 + text.length);
  return Buffer.concat([Buffer.from(type), length, Buffer.from(text)]);
}

async function postgresql() {
  const client = new Client(5432, /Z\0\0\0\x05[IT]/g);
  await client.ask(message('', '\0\x03\0\0user\0shop\0database\0postgres\0\0'));
  return client;
}

const idle = [];
const queue = [];
let opened = 0;

async function query(ms) {
  const client = idle.pop()
    || await (opened++ < POOL ? postgresql() : new Promise(take => queue.push(take)));
  await client.ask(message('Q', `SELECT pg_sleep(${ms / 1000})\0`));
  if (queue.length) queue.shift()(client); else idle.push(client);
}

const redis = () => new Client(REDIS, /^([+:-].*|\*-1)\r$/gm);
const once = make => { let made; return () => (made ??= make()); };
const cache = once(redis);
const statsd = once(() => dgram.createSocket('udp4'));
const logs = once(() => dial(5140));
const pipeline = once(() => new Client(9001, /\n/g));
const session = once(() => http2.connect('http://127.0.0.1:9002'));

function get(protocol, port, path, timeout) {
  return new Promise(done => {
    const request = protocol.get(
      { host: API_HOST, port, path, timeout, agent: false, rejectUnauthorized: false },
      answer => answer.resume().on('end', done));
    request.on('timeout', () => request.destroy()).on('error', done);
  });
}

const steps = {
  none: () => {},
  sleep: pause,
  query,
  queries: async count => { while (count--) await query(2); },
  parallel: ms => Promise.all([query(ms), query(ms * 0.8), query(ms * 0.6)]),
  ping: () => cache().ask('PING\r\n'),
  pop: ms => cache().ask(`BLPOP jobs ${ms / 1000}\r\n`),
  api: ms => get(http, 9000, `/rates?sleep=${ms}`),
  unawaited: ms => { steps.api(ms); },
  https: ms => get(https, 9443, `/rates?sleep=${ms}`),
  httpsTimeout: ms => get(https, 9443, '/rates?sleep=60000', ms),
  connectTimeout: ms => get(http, 9003, '/', ms),
  pipelined: ms => pipeline().ask(`${ms}\n`),
  h2: ms => new Promise(done => session().request({ ':path': `/${ms}` }).resume().on('end', done)),
  count: () => { statsd().send('payments:1|c', 8125, '127.0.0.1'); },
  log: () => { logs().write('a payment\n'); },
  block: ms => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  // These are answered soon, and the loop is blocked before it can read the answer.
  readLate: ms => Promise.all([query(20), pause(1).then(() => steps.block(ms))]),
  pingLate: ms => Promise.all([steps.ping(), steps.block(ms)]),
};

const backgrounds = {
  pings: ms => setInterval(steps.ping, ms),
  poll: async ms => { for (const client = redis(); ;) await client.ask(`BLPOP jobs ${ms / 1000}\r\n`); },
  apiPoll: async ms => { for (;;) await steps.api(ms); },
  subscribe: () => redis().ask('SUBSCRIBE news\r\n'),
  job: async ms => { for (;; await pause(70)) await query(ms); },
  busyJob: async ms => { for (;;) await query(ms); },
  pool: count => Promise.all(Array.from({ length: count }, () => query(1))),
  idleClients: count => Promise.all(Array.from({ length: count }, () => redis().ask('PING\r\n'))),
  busyClients: async count => {
    while (count--) {
      const client = redis();
      await client.ask('PING\r\n');
      setInterval(() => client.ask('PING\r\n'), 1000);
    }
  },
  h2Server: () => http2.createServer((request, response) => setTimeout(
    () => response.end('ok'), Number(request.url.slice(1)))).listen(9002),
};

function run(table, order) {
  const [name, number] = order.split(':');
  return table[name](Number(number));
}

const server = http.createServer((request, response) => request.resume().on('end', async () => {
  const orders = new URL(request.url, 'http://shop').searchParams;
  if (orders.has('stream')) {
    response.writeHead(200, { 'Content-Type': 'text/event-stream', 'X-Accel-Buffering': 'no' });
    const ticks = setInterval(() => response.write('data: tick\n\n'), 200);
    response.on('close', () => clearInterval(ticks)).flushHeaders();
    return;
  }
  for (const step of orders.get('do')?.split('-') ?? []) await run(steps, step);
  if (orders.has('sleep')) await pause(Number(orders.get('sleep')));
  response.statusCode = Number(orders.get('status') ?? 200);
  response.end('success');
}));

const [port, ...orders] = process.argv.slice(2);
const started = orders.map(order => run(backgrounds, order));
Promise.all(started.filter((_, i) => /^(pool|\w+Clients)/.test(orders[i])))
  .then(() => server.listen(port));
