// A Go receiver that calls other services: caller-go PORT POOL. It takes `do` as caller.js does,
// and obeys `sleep`, `status` and `stream`.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// As database/sql does, it lends each connection to one goroutine at a time. nil is not yet dialled.
var pool chan net.Conn

func query(ms int) {
	conn := <-pool
	if conn == nil {
		var err error
		if conn, err = net.Dial("tcp", "127.0.0.1:9001"); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Fprintln(conn, ms)
	bufio.NewReader(conn).ReadString('\n')
	pool <- conn
}

func get(port int, ms int, timeout time.Duration) {
	client := http.Client{Timeout: timeout}
	answer, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d/rates?sleep=%d", port, ms))
	if err == nil {
		io.Copy(io.Discard, answer.Body)
		answer.Body.Close()
	}
}

func sleep(ms int) { time.Sleep(time.Duration(ms) * time.Millisecond) }

var steps = map[string]func(int){
	"":           func(int) {},
	"sleep":      sleep,
	"query":      query,
	"api":        func(ms int) { get(9000, ms, 0) },
	"apiTimeout": func(ms int) { get(9000, 60000, time.Duration(ms)*time.Millisecond) },
	"self":       func(ms int) { get(8080, ms, 0) },
}

func handle(response http.ResponseWriter, request *http.Request) {
	io.Copy(io.Discard, request.Body)
	orders := request.URL.Query()
	for orders.Has("stream") && request.Context().Err() == nil {
		response.Header().Set("Content-Type", "text/event-stream")
		response.Header().Set("X-Accel-Buffering", "no")
		io.WriteString(response, "data: tick\n\n")
		response.(http.Flusher).Flush()
		sleep(200)
	}
	for _, step := range strings.Split(orders.Get("do"), "-") {
		name, text, _ := strings.Cut(step, ":")
		number, _ := strconv.Atoi(text)
		steps[name](number)
	}
	ms, _ := strconv.Atoi(orders.Get("sleep"))
	sleep(ms)
	if status, err := strconv.Atoi(orders.Get("status")); err == nil {
		response.WriteHeader(status)
	}
	io.WriteString(response, "success")
}

func main() {
	size, _ := strconv.Atoi(os.Args[2])
	pool = make(chan net.Conn, size)
	for len(pool) < size {
		pool <- nil
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(handle)))
}
