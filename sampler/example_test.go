package sampler_test

import (
	"fmt"
	"log"
	"os/exec"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// byProcess counts samples. A handler that names their addresses must follow the other calls too.
type byProcess map[int]int

func (b byProcess) Sample(s sampler.Sample) { b[s.PID]++ }
func (byProcess) Map(int, process.Mapping)  {}
func (byProcess) Fork(int, int)             {}
func (byProcess) Exec(int)                  {}
func (byProcess) Exit(int)                  {}
func (byProcess) Gap()                      {}

// This samples a command and its children. It needs the right to open perf events.
func ExampleLaunch() {
	cmd := exec.Command("sh", "-c", "seq 5000000 | sort -r | tail -1")
	samples := byProcess{}
	var startErr error
	s, err := sampler.Launch(func() { startErr = cmd.Start() }, sampler.Options{Frequency: 99}, samples)
	if startErr != nil {
		log.Fatal(startErr)
	}
	if err := cmd.Wait(); err != nil {
		log.Print(err)
	}
	if err != nil {
		log.Fatal("the command ran, but was not sampled: ", err)
	}
	defer s.Close()

	s.Halt()
	window := s.Cut()
	fmt.Printf("%s, %d lost\n", window.Event, window.Lost)
	for pid, n := range samples {
		fmt.Printf("process %d: %d samples of %v\n", pid, n, window.Period)
	}
}
