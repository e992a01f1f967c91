// An event loop that holds streams: streams.js PORT. /events gets a head and a chunk, and then a
// heartbeat every BEAT_MS. /hang is answered at the next /release, and any other path at once.
const http = require('http');

const hanging = [];
const server = http.createServer((request, response) => {
  request.resume();
  if (request.url.startsWith('/events')) {
    response.writeHead(200, { 'Content-Type': 'text/event-stream', 'X-Accel-Buffering': 'no' });
    response.write(':\n\n');
    const beats = setInterval(() => response.write(':\n\n'), Number(process.env.BEAT_MS));
    response.on('close', () => clearInterval(beats));
  } else if (request.url === '/hang') {
    console.error('handling /hang');
    hanging.push(response);
  } else {
    if (request.url === '/release') hanging.splice(0).forEach(each => each.end('success'));
    request.on('end', () => response.end('success'));
  }
});
server.keepAliveTimeout = 0;
server.listen({ port: Number(process.argv[2]), backlog: 4096 });
