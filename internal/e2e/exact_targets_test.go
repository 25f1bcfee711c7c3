package e2e

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
)

var goCommands = flag.String("exact-go", "go", "build the unprepared Go program with each of these `commands`, separated by commas")

const unpreparedPrograms = "testdata/programs/unprepared/"

// buildUnprepared runs a compiler once for all tests. The last argument is the source.
func buildUnprepared(t *testing.T, compiler string, args ...string) string {
	t.Helper()
	key, last := sha256.Sum256(fmt.Append(nil, testenv.NeedProgram(t, compiler), args)), len(args)-1
	source, _ := filepath.Abs(unpreparedPrograms + args[last])
	return sharedProgram(t, fmt.Sprintf("%.8x/%s", key, strings.TrimSuffix(args[last], filepath.Ext(source))), func(path string) {
		succeed(t, withEnv(command(filepath.Dir(path), compiler, append(args[:last:last], "-o", path, source)...), "GOTOOLCHAIN=local"))
	})
}

func hostileCxx(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(buildUnprepared(t, "g++", "-O2", "-pthread", "hostile.cc"), args...)
	return withEnv(cmd, "PLUGIN="+buildUnprepared(t, "gcc", "-O2", "-shared", "-fPIC", "plugin.c"))
}

func hostileGo(t *testing.T, goCommand string) *exec.Cmd {
	return exec.Command(buildUnprepared(t, goCommand, "build", "-ldflags=-s", "hostile.go"))
}

// wantAsItWas fails unless a process's code is that of its files, and only the anchor is left.
func wantAsItWas(t *testing.T, pid int) {
	t.Helper()
	if fault := differenceIn(pid); fault != "" {
		t.Fatalf("process %d: %s", pid, fault)
	}
}

func differenceIn(pid int) string {
	p, err := process.Open(pid)
	if err != nil {
		return ""
	}
	defer p.Close()
	regions, _ := p.Regions()
	memory, _ := p.OpenFile("mem", os.O_RDONLY)
	defer memory.Close()
	for _, r := range regions {
		const startMark, sizeMark = 0xbd000, 0xb000
		if r.Executable() && r.Path == "" && r.Start%(1<<20) == startMark && (r.Limit-r.Start)%(1<<16) == sizeMark || r.Path == "/dev/zero" && r.Limit-r.Start > 1<<28 {
			return fmt.Sprintf("%x-%x %s is left", r.Start, r.Limit, r.Rights)
		}
		if !r.Executable() || r.File.Inode == 0 {
			continue
		}
		loaded, stored := make([]byte, r.Limit-r.Start), make([]byte, r.Limit-r.Start)
		file, err := p.OpenMapped(r.Mapping)
		if err != nil {
			continue
		}
		_, _ = file.ReadAt(stored, int64(r.Offset)) // its last page may be short
		file.Close()
		if _, err := memory.ReadAt(loaded, int64(r.Start)); err == nil && !bytes.Equal(loaded, stored) && !strings.HasSuffix(r.Path, "/plugin") {
			return "its code differs from " + r.Path
		}
	}
	return ""
}

// A loadedTarget works, and checks its answers, until the test ends.
type loadedTarget struct {
	pid int
	// verify waits for more right answers.
	verify func()
}

func loadHostile(t *testing.T, cmd *exec.Cmd) loadedTarget {
	s := startService(t, cmd)
	s.do("signals 1000")
	s.do("reload 1")
	s.do("load 255")
	return loadedTarget{cmd.Process.Pid, func() { s.do("verify 255") }}
}

// loadServer has two clients ask over and over, once the server has given its first right answer.
func loadServer(t *testing.T, cmd *exec.Cmd, ask func(n int) error) loadedTarget {
	testenv.NeedRoot(t)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	testenv.Start(t, cmd)
	t.Cleanup(func() {
		for _, pid := range familyOf(cmd.Process.Pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may be gone
		}
	})
	slowly(t, "the server", func() bool { return ask(1) == nil })
	answers := make(chan error)
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			for n := 2; t.Context().Err() == nil; n++ {
				time.Sleep(2 * time.Millisecond) // or the closed connections would use up the ports
				err := ask(n)
				if err != nil && t.Context().Err() == nil { // else the test has ended, and so may the client have
					t.Errorf("request %d: %v", n, err)
				}
				select {
				case answers <- err:
				default:
				}
			}
		})
	}
	t.Cleanup(clients.Wait)
	return loadedTarget{cmd.Process.Pid, func() { check(t, <-answers) }}
}

func familyOf(pid int) (pids []int) {
	if p, err := process.Open(pid); err == nil {
		defer p.Close()
		process.Walk([]*process.Process{p}, func(p *process.Process, _ bool) { pids = append(pids, p.PID()) })
	}
	return pids
}

func unusedAddress(t *testing.T) (address, port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return listener.Addr().String(), port
}

func wantAnswer(got string, err error, want any) error {
	if err == nil && strings.TrimSpace(got) != fmt.Sprint(want) {
		return fmt.Errorf("the answer is %.100q, not %.100v", got, fmt.Sprint(want))
	}
	return err
}

func fetchText(url string) (string, error) {
	response, err := (&http.Client{Timeout: time.Minute}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func sumOfSquares(n int) int { return n * (n + 1) * (2*n + 1) / 6 }

func loadSquares(t *testing.T, words ...string) loadedTarget {
	address, _ := unusedAddress(t)
	return loadServer(t, exec.Command(testenv.NeedProgram(t, words[0]), append(words[1:], address)...), func(n int) error {
		got, err := fetchText(fmt.Sprintf("http://%s/%d", address, n%2000))
		return wantAnswer(got, err, sumOfSquares(n%2000))
	})
}

func loadRedis(t *testing.T) loadedTarget {
	address, port := unusedAddress(t)
	cmd := command(openDir(t), testenv.NeedProgram(t, "redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "1 1")
	return loadServer(t, cmd, func(n int) error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		defer connection.Close()
		replies := bufio.NewReader(connection)
		for i := range 100 {
			// Lua's errors are caught by longjmp.
			fmt.Fprintf(connection, "EVAL \"local s=0 for i=1,ARGV[1] do s=s+i*i end pcall(error) redis.call('ZADD','z',s,ARGV[1]) return s\" 0 %d\r\n", n%500+i)
			got, err := replies.ReadString('\n')
			if err := wantAnswer(got, err, fmt.Sprint(":", sumOfSquares(n%500+i))); err != nil {
				return err
			}
		}
		return nil
	})
}

func loadNginx(t *testing.T) loadedTarget {
	address, _ := unusedAddress(t)
	dir, page := openDir(t), strings.Repeat("one two three\n", 3000)+"end"
	writeFile(t, filepath.Join(dir, "page.html"), page)
	writeFile(t, filepath.Join(dir, "nginx.conf"), fmt.Sprintf(`daemon off; worker_processes 2; pid pid; error_log stderr; events {}
http { access_log off; gzip on; server { listen %s; root .; rewrite ^/\d+$ /page.html; } }`, address))
	cmd := command(dir, testenv.NeedProgram(t, "nginx"), "-p", dir, "-c", "nginx.conf")
	cmd.Stderr = os.Stderr
	return loadServer(t, cmd, func(n int) error {
		got, err := fetchText(fmt.Sprintf("http://%s/%d", address, n))
		return wantAnswer(got, err, page)
	})
}

func loadPostgres(t *testing.T) loadedTarget {
	folders, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	account, err := user.Lookup("postgres")
	if len(folders) == 0 || err != nil {
		testenv.Missing(t, "needs postgresql")
	}
	uid, _ := strconv.Atoi(account.Uid)
	dir := openDir(t)
	as := func(name string, args ...string) *exec.Cmd {
		cmd := command(dir, filepath.Join(folders[0], name), args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
		return cmd
	}
	succeed(t, as("initdb", "-N", "data"))
	// Each session has a backend of its own, which lasts while it does.
	sessions := make(chan func(query string) (string, error), 2)
	connect := func() func(string) (string, error) {
		cmd := as("psql", "-h", dir, "-qAt")
		input, _ := cmd.StdinPipe()
		output, _ := cmd.StdoutPipe()
		testenv.Start(t, cmd)
		answers := bufio.NewReader(output)
		return func(query string) (string, error) {
			fmt.Fprintln(input, query)
			return answers.ReadString('\n')
		}
	}
	return loadServer(t, as("postgres", "-D", "data", "-k", dir, "-h", ""), func(n int) error {
		var ask func(string) (string, error)
		select {
		case ask = <-sessions:
		default:
			ask = connect()
		}
		// It has an error that is caught by longjmp, and a timer's signal.
		got, err := ask(fmt.Sprintf("set statement_timeout='50s'; do $$ begin perform 1/0; exception when others then end $$; select sum(i::bigint*i) from generate_series(1,%d) i;", 5000+n%500))
		if err == nil {
			sessions <- ask
		}
		return wantAnswer(got, err, sumOfSquares(5000+n%500))
	})
}
