// A Node cluster of two workers that speaks HTTP/2: shop_http2.js PORT CERT KEY. The first process
// accepts each connection and passes it to a worker. It obeys `sleep` and `status` as shop.c does.
const cluster = require('cluster');
const fs = require('fs');
const http2 = require('http2');

const [port, cert, key] = process.argv.slice(2);

function handle(request, response) {
  const orders = new URL(request.url, 'https://localhost').searchParams;
  request.resume().on('end', () => setTimeout(() => {
    response.statusCode = Number(orders.get('status') ?? 200);
    response.end('success');
  }, Number(orders.get('sleep'))));
}

if (cluster.isPrimary) {
  cluster.fork();
  cluster.fork();
} else {
  const options = { cert: fs.readFileSync(cert), key: fs.readFileSync(key), allowHTTP1: true };
  http2.createSecureServer(options, handle).listen(port, () => console.error('ready'));
}
