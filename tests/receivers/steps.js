// A Node receiver that takes the steps in a request's query, in their order: steps.js PORT [CERT KEY]
//
//   sleep=MS          await a timer
//   ask=MS            await the shop on port 9000, which takes this long
//   burn=MS           compute
//   block=MS          sleep in a system call
//   sync=MS           wait for another process, and block the loop meanwhile
//   job=MS            from now on, block for this long on a timer, with pauses a third as long
//   status=N, stream  as in shop.js
const { execSync } = require('child_process');
const fs = require('fs');
const http = require('http');
const https = require('https');

const [port, cert, key] = process.argv.slice(2);
const agent = new http.Agent({ keepAlive: true });
const block = ms => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const job = ms => setTimeout(() => { block(ms); job(ms); }, ms / 3);
const steps = {
  block,
  job,
  sleep: ms => new Promise(done => setTimeout(done, ms)),
  ask: ms => new Promise(done => http.get(`http://127.0.0.1:9000/?sleep=${ms}`, { agent },
    answer => answer.resume().on('end', done))),
  burn: ms => { for (const end = performance.now() + ms; performance.now() < end;); },
  sync: ms => execSync(`sleep ${ms / 1000}`),
};

async function handle(request, response) {
  const orders = new URL(request.url, 'http://shop').searchParams;
  request.resume();
  if (orders.has('stream')) {
    response.writeHead(200, { 'X-Accel-Buffering': 'no' }).flushHeaders();
    const ticks = setInterval(() => response.write('data: tick\n\n'), 200);
    response.on('close', () => clearInterval(ticks));
    return;
  }
  for (const [name, ms] of orders) await steps[name]?.(Number(ms));
  response.statusCode = Number(orders.get('status') ?? 200);
  response.end('success');
}

(cert ? https.createServer({ cert: fs.readFileSync(cert), key: fs.readFileSync(key) }, handle)
  : http.createServer(handle)).listen(port);
