package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

const checkout = "../.."

func TestReadmeAsTyped(t *testing.T) {
	testenv.NeedRoot(t)
	bin := openDir(t)
	page := openPage(t, "README.md", bin, filepath.Dir(testenv.JavaScript(t, "node-26")))

	// Without the commit in it, this is the binary of the other tests, and shares their builds.
	page.run(func(cmd *exec.Cmd) { withEnv(cmd, "GOBIN="+bin, "GOFLAGS=-buildvcs=false") })
	succeed(t, command("", filepath.Join(bin, "branchd"), "--version"))

	page.dir = openDir(t)
	page.run(func(cmd *exec.Cmd) { asDemoUser(t, cmd) }).shows(`main\.quote`, `if offer < best`)

	page.dir = newModule(t, map[string]string{
		"main.go":      "package main\n\nfunc main() {\n\tfor n := 0; ; n++ {\n\t\tsign(n%4 - 1)\n\t}\n}\n\n" + signInGo,
		"main_test.go": "package main\n\nimport \"testing\"\n\nfunc TestSign(*testing.T) { sign(-1); sign(1) }\n",
		"server.js":    "let n = 0;\nsetInterval(() => {\n  if (n++ % 2) n += 2;\n}, 1);\n",
		"package.json": "{}",
	})
	page.run(nil).shows(`if n < 0 .* 75% false`, `\[if false\] example.com/case/main.go:10:2`)
	wantAllExact(t, page.dir, "main.go")

	page.run(nil).shows(`if n\+\+ % 2`)
	wantAllExact(t, page.dir, "server.js")

	page.run(nil).shows(`ok\s+example.com/case`)
	wantText(t, readFile(t, filepath.Join(page.dir, "lcov.info")), "FNDA:0,example.com/case.main", "DA:11,1", "BRF:2 BRH:2")
}

const signInGo = "func sign(n int) int {\n\tif n < 0 {\n\t\treturn -1\n\t}\n\treturn 1\n}\n"

func wantAllExact(t *testing.T, dir, file string) {
	t.Helper()
	decisions := readReport(t, filepath.Join(dir, "branchd.pb.gz")).Decisions
	if len(decisions) == 0 {
		t.Errorf("%s has no decisions", file)
	}
	for _, d := range decisions {
		if filepath.Base(d.File) != file || d.Evidence != "exact" {
			t.Errorf("got %+v, want an exact decision of %s", d, file)
		}
	}
}

func TestGettingStartedAsTyped(t *testing.T) {
	testenv.NeedRoot(t)
	page := openPage(t, "docs/getting-started.md", filepath.Dir(branchd))
	const cost = `\d+ ns of CPU for each order`

	page.run(nil).shows(cost)
	page.run(nil).shows(
		`Hottest functions\n.* main\.quote `,
		`Hot path(.*\n)+.* main\.quote `,
		`Hottest decisions .*\n.* range 900 `,
		`Not seen in 2.*: \d+ of 11 functions, \d+ of 46 outcomes`)
	wantText(t, readFile(t, filepath.Join(page.dir, "prices.go")), "[512]", page.quoted("go"))

	page.run(nil).shows(`if slot\.product == product .*\n +true +[\d,]+ +92%.*\n +false +[\d,]+ +8% .*s`)
	page.run(nil).shows(cost)
	page.run(nil).shows(`Bias that moved .*\n92% +100% +\[true\] if slot\.product == product .* changed`)

	page.run(nil)
	wantText(t, readFile(t, filepath.Join(page.dir, "report.html")), "<html")
}

// asDemoUser gives up root. Demos share a cache, since each would compile the runtime.
func asDemoUser(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	home := filepath.Join(sharedDir, "demo-home")
	check(t, os.MkdirAll(home, 0o755))
	check(t, os.Chown(home, nobody, nobody))
	asNobody(withEnv(cmd, "HOME="+home, "GOCACHE="+filepath.Join(home, "cache"), "GOPATH="+filepath.Join(home, "go")))
}

// A manualPage is followed from top to bottom, as its reader would. It starts in the checkout.
type manualPage struct {
	t    *testing.T
	dir  string
	env  []string
	text string
	// afterStart follows each command that ends in `&`.
	afterStart string
	blocks     [][]string // those left: the whole, the language and the content
}

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// openPage fails the test in the end if a command was not run.
func openPage(t *testing.T, name string, path ...string) *manualPage {
	t.Helper()
	p := &manualPage{t: t, dir: checkout, afterStart: untilStarted, text: readFile(t, filepath.Join(checkout, name))}
	p.env = []string{"PATH=" + strings.Join(append(path, os.Getenv("PATH")), ":"), "TMPDIR=" + openDir(t)}
	for _, block := range fencedBlock.FindAllStringSubmatch(p.text, -1) {
		if block[1] != "go" {
			p.blocks = append(p.blocks, block)
		}
	}
	t.Cleanup(func() {
		if len(p.blocks) > 0 && !t.Failed() {
			t.Errorf("%s has more than the test follows:\n%s", name, p.blocks[0][0])
		}
	})
	return p
}

// quoted returns the page's first block in that language, as wantText compares it.
func (p *manualPage) quoted(language string) string {
	_, rest, _ := strings.Cut(p.text, "```"+language+"\n")
	block, _, _ := strings.Cut(rest, "```")
	return strings.Join(strings.Fields(block), " ")
}

// take returns the next block, if it is in that language.
func (p *manualPage) take(language string) (content string) {
	if len(p.blocks) > 0 && p.blocks[0][1] == language {
		content, p.blocks = p.blocks[0][2], p.blocks[1:]
	}
	return content
}

// untilStarted stands for the time that a reader takes to type the command after an `&`.
const untilStarted = "for _ in {1..300}; do branchd counters status $! >/dev/null 2>&1 && break; sleep 0.1; done\n"

// run gives the next block of commands to a shell. Each must succeed. What they leave running is ended.
func (p *manualPage) run(adjust func(*exec.Cmd)) transcript {
	t := p.t
	t.Helper()
	commands := p.take("sh")
	if commands == "" {
		t.Fatal("the page has no commands here")
	}
	scratch := openDir(t)
	output, err := os.Create(filepath.Join(scratch, "output")) // a pipe would wait for what runs on
	check(t, err)
	defer output.Close()
	script := strings.ReplaceAll(commands, "&\n", "&\n"+p.afterStart) + fmt.Sprintf("pwd >%q\n", filepath.Join(scratch, "pwd"))
	cmd := withEnv(command(p.dir, "bash", "-e", "-c", script), p.env...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{}
	if adjust != nil {
		adjust(cmd)
	}
	cmd.SysProcAttr.Setpgid = true
	check(t, cmd.Start())
	err = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)

	got := readFile(t, output.Name())
	t.Logf("%s\n%s", commands, got)
	check(t, err)
	p.dir = strings.TrimSpace(readFile(t, filepath.Join(scratch, "pwd")))
	return transcript{t, got, p.take("text")}
}

// A transcript is what commands printed, and what the page shows for them, if anything.
type transcript struct {
	t            *testing.T
	real, onPage string
}

func (tr transcript) shows(patterns ...string) {
	tr.t.Helper()
	for _, pattern := range patterns {
		claim := regexp.MustCompile(pattern)
		if !claim.MatchString(tr.real) {
			tr.t.Errorf("the output lacks %q", pattern)
		}
		if tr.onPage != "" && !claim.MatchString(tr.onPage) {
			tr.t.Errorf("the page lacks %q in:\n%s", pattern, tr.onPage)
		}
	}
}
