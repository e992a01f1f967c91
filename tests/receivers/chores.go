// A Go receiver: chores-go tcp|unix ADDRESS. It obeys `sleep`, `burn`, `run`, `start` and `stream`
// as chores.php does. `spin=MS` computes for that long in the background, and `call=PORT` waits
// `call_sleep` ms for the shop on that port.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

func threadCPU() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(1, &usage) // RUSAGE_THREAD
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func burn(length time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for end := threadCPU() + length; threadCPU() < end; {
		for i := 0; i < 100000; i++ {
		}
	}
}

func job(length time.Duration) *exec.Cmd {
	return exec.Command("sh", "-c", fmt.Sprintf("sleep %f; echo done", length.Seconds()))
}

func handle(response http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	order := func(name string) time.Duration {
		ms, _ := strconv.Atoi(query.Get(name))
		return time.Duration(ms) * time.Millisecond
	}
	io.Copy(io.Discard, request.Body)
	log.Println("handling", request.URL.Path)
	for query.Has("stream") && request.Context().Err() == nil {
		response.Header().Set("X-Accel-Buffering", "no")
		io.WriteString(response, "data: tick\n\n")
		response.(http.Flusher).Flush()
		time.Sleep(200 * time.Millisecond)
	}
	if query.Has("spin") {
		go func() {
			for end := time.Now().Add(order("spin")); time.Now().Before(end); {
			}
		}()
	}
	if query.Has("start") {
		child := job(order("start"))
		child.Start()
		go child.Wait()
	}
	if order("run") > 0 {
		job(order("run")).Output()
	}
	if query.Has("call") {
		answer, err := http.Get(fmt.Sprintf("http://127.0.0.1:%s/downstream?sleep=%s",
			query.Get("call"), query.Get("call_sleep")))
		if err == nil {
			io.Copy(io.Discard, answer.Body)
			answer.Body.Close()
		}
	}
	burn(order("burn"))
	time.Sleep(order("sleep"))
	if status, err := strconv.Atoi(query.Get("status")); err == nil {
		response.WriteHeader(status)
	}
	io.WriteString(response, "success")
}

func main() {
	listener, err := net.Listen(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.Serve(listener, http.HandlerFunc(handle)))
}
