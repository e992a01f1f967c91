// handshakes-go STYLE CERT KEY: ends TLS on port 443 in ways that net/http does not.
//
//	implicit  the first Read makes the handshake
//	sniffing  a throwaway session reads the ClientHello first, as in Traefik
package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

// rerouted is a connection whose reads and writes may go elsewhere.
type rerouted struct {
	net.Conn
	in  io.Reader
	out io.Writer
}

func (conn rerouted) Read(buffer []byte) (int, error)  { return conn.in.Read(buffer) }
func (conn rerouted) Write(buffer []byte) (int, error) { return conn.out.Write(buffer) }

// sniff returns a connection from which the ClientHello can be read again.
func sniff(conn net.Conn) net.Conn {
	var seen bytes.Buffer
	tls.Server(rerouted{conn, io.TeeReader(conn, &seen), io.Discard}, &tls.Config{}).Handshake()
	return rerouted{conn, io.MultiReader(&seen, conn), conn}
}

func serve(conn net.Conn, config *tls.Config) {
	defer conn.Close()
	if os.Args[1] == "sniffing" {
		conn = sniff(conn)
	}
	session := tls.Server(conn, config)
	if request, err := http.ReadRequest(bufio.NewReader(session)); err == nil {
		io.Copy(io.Discard, request.Body)
		io.WriteString(session, "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nsuccess")
	}
}

func must[T any](result T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return result
}

func main() {
	pair := must(tls.LoadX509KeyPair(os.Args[2], os.Args[3]))
	listener := must(net.Listen("tcp", "127.0.0.1:443"))
	for {
		go serve(must(listener.Accept()), &tls.Config{Certificates: []tls.Certificate{pair}})
	}
}
