package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// A server is a running bench/service.
type server struct {
	*variant
	address string
}

func (b *bench) startService(name string, command ...string) server {
	v := b.startVariant(name, exec.Command(command[0], command[1:]...))
	return server{v, strings.TrimSpace(must(v.answers.ReadString('\n')))}
}

// noteRequest posts a piece of one of the Go distribution's Markdown files.
func noteRequest(file string) []byte {
	text := must(os.ReadFile(filepath.Join(output(exec.Command("go", "env", "GOROOT")), "src", file)))
	body := must(json.Marshal(map[string]any{"Title": file, "Body": string(text[:2000]), "Tags": []string{"go", "notes"}}))
	return fmt.Appendf(nil, "POST /notes/7 HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

// load keeps some connections busy for a while, and returns every request's latency.
func (s server) load(request []byte, length time.Duration) []time.Duration {
	const connections = 4
	latencies := make([][]time.Duration, connections)
	var clients sync.WaitGroup
	for i := range latencies {
		clients.Go(func() {
			connection := must(net.Dial("tcp", s.address))
			defer connection.Close()
			answers := bufio.NewReader(connection)
			for begun, sent := time.Now(), time.Now(); sent.Sub(begun) < length; sent = time.Now() {
				must(connection.Write(request))
				answer := must(http.ReadResponse(answers, nil))
				if body := must(io.ReadAll(answer.Body)); answer.Body.Close() != nil || !bytes.HasPrefix(body, []byte(`{"Title":"7: `)) {
					panic(s.name + " answers " + string(body))
				}
				latencies[i] = append(latencies[i], time.Since(sent))
			}
		})
	}
	clients.Wait()
	return slices.Concat(latencies...)
}

// service measures a whole HTTP service, with counters in all of its code but the runtime.
func (b *bench) service() {
	const slice = 250 * time.Millisecond
	build := func(name string, flags ...string) string {
		output(exec.Command(b.branchd, slices.Concat([]string{"go", "--include=all"}, flags, []string{"build", "-o", b.path(name), "./service"})...))
		return b.path(name)
	}
	output(exec.Command("go", "build", "-o", b.path("service"), "./service"))
	direct, weights := build("service-direct"), b.path("service.pb.gz")
	trained := b.startService("training", direct)
	attach := b.start(exec.Command(b.branchd, "attach", trained.pid, "-d", "1s", "-o", weights))
	trained.load(noteRequest("cmd/compile/README.md"), 1500*time.Millisecond)
	must(0, attach.Wait())
	tree := build("service-tree", "--placement=tree", "--weights="+weights)

	names := []string{"plain", "A/A", "direct off", "direct on", "weights off", "weights on"}
	programs := []string{b.path("service"), b.path("service"), direct, direct, tree, tree}
	request := noteRequest("runtime/HACKING.md")
	ratios, latencies := make([][]float64, len(names)), make([][]time.Duration, len(names))
	// Two processes of one program differ by several percent, so each round has new ones.
	for range *pairs {
		served := make([]float64, len(names))
		for _, i := range rand.Perm(len(names)) {
			b.do(section{run: func(b *bench) {
				s := b.startService(names[i], programs[i])
				if strings.HasSuffix(s.name, " on") {
					output(exec.Command(b.branchd, "counters", "on", s.pid))
				}
				s.load(request, slice/2) // to warm up
				some := s.load(request, slice)
				served[i], latencies[i] = float64(len(some)), append(latencies[i], some...)
			}})
		}
		for i := range served {
			ratios[i] = append(ratios[i], served[i]/served[0])
		}
	}
	fmt.Println("\n| HTTP service | Requests a second | Of plain's | Median | p99 |\n|---|---|---|---|---|")
	for i, name := range names {
		fmt.Printf("| %s | %.0f | %.3f | %v | %v |\n", name, float64(len(latencies[i]))/(float64(*pairs)*slice.Seconds()), quantile(ratios[i], 0.5),
			quantile(latencies[i], 0.5).Round(time.Microsecond), quantile(latencies[i], 0.99).Round(time.Microsecond))
	}
}
