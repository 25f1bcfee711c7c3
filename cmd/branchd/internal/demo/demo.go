// Package demo builds and runs the example service in a temporary folder.
package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/examples"
	"github.com/branchd/branchd/internal/pattern"
)

// A Service is the running example. It ends when branchd does, however that happens.
type Service struct {
	cmd   *exec.Cmd
	input io.Closer
}

// Start builds the example, with counters where Go can have them, and starts it. It leaves no file behind.
func Start(ctx context.Context) (*Service, error) {
	dir, err := os.MkdirTemp("", "branchd-demo")
	if err != nil {
		return nil, fmt.Errorf("cannot make a folder for the example: %w: set TMPDIR to a writable one", err)
	}
	defer os.RemoveAll(dir) // a program runs on without its file
	if err := build(ctx, dir); err != nil {
		return nil, err
	}
	s := &Service{cmd: exec.Command(filepath.Join(dir, "shop"))}
	// Its own group, so that Ctrl-C ends the window and not the service.
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if s.input, err = s.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the example: %w: set TMPDIR to a folder where programs may run", err)
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		s.Stop()
		return nil, fmt.Errorf("the example did not start: %v", s.cmd.ProcessState)
	}
	return s, nil
}

func build(ctx context.Context, dir string) error {
	if err := os.CopyFS(dir, examples.Shop()); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module shop\n\ngo 1.26\n"), 0o600); err != nil {
		return err
	}
	// -trimpath keeps the folder's name out, so that a second demo finds all in go's cache.
	args := []string{"go", "build", "-C", dir, "-trimpath", "-buildvcs=false", "-o", "shop", "."}
	var err error
	if golang.CountsHere {
		args, err = golang.Options{}.Command(pattern.Set{}, args[1:])
	} else if _, err = exec.LookPath("go"); err != nil {
		err = errors.New("the demo needs the go command on PATH: install it from https://go.dev/dl")
	}
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that go cleans up
	if output, err := cmd.CombinedOutput(); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("cannot build the example: %s", strings.TrimSpace(string(output)))
	}
	return nil
}

// PID is the service's process id.
func (s *Service) PID() int { return s.cmd.Process.Pid }

// Stop ends the service, and waits for it.
func (s *Service) Stop() {
	s.input.Close()
	_ = s.cmd.Wait() // how it ends is of no interest
}
