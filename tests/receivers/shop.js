// An Express receiver: shop.js PORT_OR_PATH [CERT KEY]. It obeys `sleep`, `burn`, `status` and `call` as
// shop.c does, though it calls over HTTPS, `stream` as shop.php does, `block`, which stops the event
// loop, and `pieces`, the number of chunks to answer with in one system call. It closes a
// connection that has been idle for IDLE_MS, if the environment has that.
const express = require('express');
const fs = require('fs');
const https = require('https');

const [address, cert, key] = process.argv.slice(2);
const app = express();
app.use(express.raw({ type: '*/*', limit: '10mb' }));
app.use(async (request, response) => {
  const { sleep = 0, block = 0, burn = 0, status = 200, call, pieces, stream } = request.query;
  console.error('handling', request.path);
  if (stream) {
    response.set({ 'Content-Type': 'text/event-stream', 'X-Accel-Buffering': 'no' }).flushHeaders();
    const ticks = setInterval(() => response.write('data: tick\n\n'), 200);
    response.on('close', () => clearInterval(ticks));
    return;
  }
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(block));
  for (const end = Date.now() + Number(burn); Date.now() < end;);
  if (call) {
    await new Promise(done => https.get(`https://127.0.0.1:${call}/downstream`,
      { ca: fs.readFileSync(cert), agent: false }, answer => answer.resume().on('end', done)));
  }
  setTimeout(() => {
    response.status(Number(status));
    if (!pieces) return response.send('success');
    response.cork();
    for (let piece = 0; piece < pieces; piece++) response.write('x');
    return response.end();
  }, Number(sleep));
});

const options = cert && { cert: fs.readFileSync(cert), key: fs.readFileSync(key) };
const server = (options ? https.createServer(options, app) : app).listen(address);
if (process.env.IDLE_MS) server.keepAliveTimeout = Number(process.env.IDLE_MS);
