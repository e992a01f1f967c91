// A Go receiver: shop-go tcp|unix ADDRESS [CERT KEY]. It obeys `sleep`, `burn` and `status` as
// shop.c does, `stream` as shop.php does, and `call` as shop.js does. It refuses, unread, a body of
// more than `limit` bytes.
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

// grow makes the runtime move the goroutine's stack, which a uretprobe would not survive.
func grow(depth int) byte {
	var frame [512]byte
	if depth > 0 {
		frame[depth%len(frame)] = grow(depth - 1)
	}
	return frame[1]
}

func stream(response http.ResponseWriter, request *http.Request) {
	response.Header().Set("Content-Type", "text/event-stream")
	response.Header().Set("X-Accel-Buffering", "no")
	for request.Context().Err() == nil {
		io.WriteString(response, "data: tick\n\n")
		response.(http.Flusher).Flush()
		time.Sleep(200 * time.Millisecond)
	}
}

// call makes a new connection each time, so each call has a handshake in a goroutine of its own.
func call(port string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	answer, err := client.Get("https://127.0.0.1:" + port + "/downstream")
	if err != nil {
		log.Fatal(err)
	}
	io.Copy(io.Discard, answer.Body)
	answer.Body.Close()
}

func handle(response http.ResponseWriter, request *http.Request) {
	limit, err := strconv.ParseInt(request.URL.Query().Get("limit"), 10, 64)
	if err == nil && request.ContentLength > limit {
		http.Error(response, "too large", http.StatusRequestEntityTooLarge)
		return
	}
	io.Copy(io.Discard, request.Body)
	log.Println("handling", request.URL.Path)
	grow(200)
	if request.URL.Query().Has("stream") {
		stream(response, request)
		return
	}
	if port := request.URL.Query().Get("call"); port != "" {
		call(port)
	}
	sleepMs, _ := strconv.Atoi(request.URL.Query().Get("sleep"))
	time.Sleep(time.Duration(sleepMs) * time.Millisecond)
	burnMs, _ := strconv.Atoi(request.URL.Query().Get("burn"))
	for start := time.Now(); time.Since(start) < time.Duration(burnMs)*time.Millisecond; {
	}
	if status, err := strconv.Atoi(request.URL.Query().Get("status")); err == nil {
		response.WriteHeader(status)
	}
	io.WriteString(response, "success")
}

func main() {
	listener, err := net.Listen(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if len(os.Args) > 3 {
		log.Fatal(http.ServeTLS(listener, http.HandlerFunc(handle), os.Args[3], os.Args[4]))
	}
	log.Fatal(http.Serve(listener, http.HandlerFunc(handle)))
}
