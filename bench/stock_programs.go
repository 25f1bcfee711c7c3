package main

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

var stockOnly = flag.String("stock", "", "check only the stock programs whose names match this, and list their hottest functions")

// A stockProgram starts, with its load, and returns the process to attach to. They need Debian's
// nginx-light, wrk, postgresql, redis-server, python3, xz-utils, sqlite3, ripgrep, g++ and zlib1g-dev.
type stockProgram struct {
	name  string
	start func(*bench) *exec.Cmd
}

var stockPrograms = []stockProgram{
	{"nginx, by its master", (*bench).startNginx},
	{"postgres", (*bench).startPostgres},
	{"redis", func(b *bench) *exec.Cmd {
		port := freePort()
		server := b.startStock("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
		time.Sleep(time.Second)
		b.startStock("redis-benchmark", "-p", port, "-l", "-q", "-P", "8", "-r", "100000", "-n", "5000", "-t", "set,get,zadd,lpush,lpop")
		return server
	}},
	{"python3", func(b *bench) *exec.Cmd {
		return b.startStock("/usr/bin/python3", "-c", "import ast, json, re\ntext = open(ast.__file__).read()\nwhile True: json.loads(json.dumps(re.split('[(,]', ast.unparse(ast.parse(text)))))")
	}},
	{"xz", func(b *bench) *exec.Cmd { return b.startStock("xz", "-T1", "-c", "large") }},
	{"sqlite3", func(b *bench) *exec.Cmd {
		return b.startStock("sqlite3", ":memory:", `create table t(k primary key, v);
			with recursive n(i) as (select 1 union all select i+1 from n) insert or replace into t select abs(random()) % 100000, hex(randomblob(20)) from n`)
	}},
	{"ripgrep (Rust)", func(b *bench) *exec.Cmd {
		return b.startStock("sh", "-c", `exec rg -j1 -a -o -i '\b\w+(tion|ing)\s+\w+' $(yes large | head -200)`)
	}},
	{"g++ (C++), in children", func(b *bench) *exec.Cmd {
		return b.startStock("sh", "-c", `while echo '#include <regex>
			std::regex r("a");' | g++ -O2 -xc++ -S -o - -; do :; done`)
	}},
	{"Go calling zlib", func(b *bench) *exec.Cmd { return b.startStock("./zlib", "large") }},
	{"threads of 1 ms", func(b *bench) *exec.Cmd { return b.startStock("./threads") }},
}

// perf's stacks do not lead from C back into Go, and it misses threads that are shorter than a period.
var beyondPerf = map[string]bool{"Go calling zlib": true, "threads of 1 ms": true}

const owner = 65534

func (b *bench) prepareStock() {
	must(0, os.Chmod(b.dir, 0o755))
	must(0, os.Mkdir(b.path("stock"), 0o755))
	must(0, os.Chown(b.path("stock"), owner, owner))
	output(exec.Command("cp", runtimePath("node-26"), b.path("stock/large")))
	output(exec.Command("go", "build", "-tags", "zlib", "-o", b.path("stock/zlib"), "./zlib"))
	output(exec.Command("gcc", "-O2", "-pthread", "-o", b.path("stock/threads"), "native/threads.c"))
}

func (b *bench) asOwner(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = b.path("stock"), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.path("stock")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner, Gid: owner}, Setpgid: true}
	return cmd
}

// startStock starts a program whose children end with the section too.
func (b *bench) startStock(words ...string) *exec.Cmd {
	cmd := b.start(b.asOwner(words...))
	b.cleanups = append(b.cleanups, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	return cmd
}

func freePort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func (b *bench) startNginx() *exec.Cmd {
	port := freePort()
	settings := `daemon off; worker_processes 2; pid nginx.pid; events {}
		http { access_log /dev/null; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			server { listen 127.0.0.1:` + port + `; root /usr/share/common-licenses; } }`
	must(0, os.WriteFile(b.path("stock/nginx.conf"), []byte(settings), 0o644))
	master := b.startStock("/usr/sbin/nginx", "-p", b.path("stock"), "-c", "nginx.conf", "-e", "stderr")
	time.Sleep(time.Second)
	b.startStock("wrk", "-t1", "-c16", "-d1h", "http://127.0.0.1:"+port+"/BSD")
	return master
}

func (b *bench) startPostgres() *exec.Cmd {
	bin, socket := must(filepath.Glob("/usr/lib/postgresql/*/bin"))[0], b.path("stock")
	output(b.asOwner(bin+"/initdb", "--no-sync", "data"))
	server := b.start(b.asOwner(bin+"/postgres", "-D", "data", "-k", socket, "-h", "", "-F"))
	b.cleanups = append(b.cleanups, func() { // its children are in groups of their own
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	time.Sleep(2 * time.Second)
	output(b.asOwner(bin+"/pgbench", "-h", socket, "-i", "postgres"))
	b.startStock(bin+"/pgbench", "-h", socket, "-c", "2", "-T", "3600", "postgres")
	return server
}
