// A Node receiver: chores.js PORT. It obeys `sleep`, `burn`, `run`, `start` and `stream` as
// chores.php does. With `style=sync` it runs its child with execSync.
const { exec, execSync } = require('child_process');
const http = require('http');

const job = ms => `sleep ${ms / 1000}; echo done`;

function burn(ms) {
  const start = process.cpuUsage();
  for (let used = 0; used < 1000 * ms;) {
    const { user, system } = process.cpuUsage(start);
    used = user + system;
  }
}

http.createServer((request, response) => request.resume().on('end', async () => {
  const url = new URL(request.url, 'http://shop');
  const { sleep = 0, status = 200, run = 0, start, style, stream, ...more } =
    Object.fromEntries(url.searchParams);
  console.error('handling', url.pathname);
  if (stream) {
    response.writeHead(200, { 'X-Accel-Buffering': 'no' }).flushHeaders();
    const ticks = setInterval(() => response.write('data: tick\n\n'), 200);
    response.on('close', () => clearInterval(ticks));
    return;
  }
  if (start) exec(job(start));
  if (run > 0 && style === 'sync') execSync(job(run));
  else if (run > 0) await new Promise(done => exec(job(run), done));
  burn(more.burn ?? 0);
  setTimeout(() => response.writeHead(Number(status)).end('success'), Number(sleep));
})).listen(process.argv[2]);
