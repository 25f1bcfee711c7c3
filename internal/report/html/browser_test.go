package html

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

// An engine is a browser, by puppeteer's name for it and by Debian's.
type engine struct{ name, program string }

var (
	chromium = engine{"chrome", "chromium"}
	firefox  = engine{"firefox", "firefox-esr"}
)

// A browser is one tab of a headless browser, driven through testdata/driver.mjs.
type browser struct {
	engine
	t        *testing.T
	commands io.Writer
	replies  *os.File
	reader   *json.Decoder
	// trouble holds the exceptions, policy violations and requests that the page caused.
	trouble []string
}

// patience is far more than anything takes, even on a loaded machine.
const patience = 2 * time.Minute

func startBrowser(t *testing.T, e engine) *browser {
	testenv.NodeModule(t, "puppeteer-core")
	cmd := exec.Command(testenv.JavaScript(t, "node-24"), "testdata/driver.mjs", e.name, testenv.NeedProgram(t, e.program))
	// The home folder is not t.TempDir, whose removal would race with the browser's last helpers.
	home, err := os.MkdirTemp("", e.name)
	must(t, err)
	commands, err := cmd.StdinPipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	cmd.Env = append(cmd.Environ(), "HOME="+home, "TMPDIR="+home)
	cmd.Stdout, cmd.Stderr = theirReplies, os.Stderr
	must(t, cmd.Start())
	theirReplies.Close()
	t.Cleanup(func() {
		// At this signal puppeteer kills the browser, whatever that is doing.
		_ = cmd.Process.Signal(syscall.SIGINT) // it may be gone already
		_ = cmd.Wait()
		replies.Close()
		_ = os.RemoveAll(home)
	})
	return &browser{engine: e, t: t, commands: commands, replies: replies, reader: json.NewDecoder(replies)}
}

// call sends one of the driver's commands with its operands, and returns its result as text.
func (b *browser) call(command ...any) string {
	b.t.Helper()
	must(b.t, json.NewEncoder(b.commands).Encode(command))
	must(b.t, b.replies.SetReadDeadline(time.Now().Add(patience)))
	var reply struct {
		Value, Error string
		Trouble      []string
	}
	must(b.t, b.reader.Decode(&reply))
	if b.trouble = append(b.trouble, reply.Trouble...); reply.Error != "" {
		b.t.Fatalf("%v: %s", command, reply.Error)
	}
	return reply.Value
}

// run runs a subtest in the same tab, and fails it if the page causes any trouble.
func (b *browser) run(name string, test func(t *testing.T)) {
	outer := b.t
	outer.Run(name, func(t *testing.T) {
		b.t, b.trouble = t, nil
		test(t)
		b.eval("0")
		if len(b.trouble) > 0 {
			t.Errorf("the page caused:\n%s", strings.Join(b.trouble, "\n"))
		}
	})
	b.t = outer
}

// open shows a page from a file, as a reader would, and waits until it is drawn.
func (b *browser) open(page []byte, fragment string) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "report.html")
	must(b.t, os.WriteFile(path, page, 0o600))
	b.call("open", "file://"+path+fragment)
	b.await(fmt.Sprintf("location.pathname === %q && document.querySelector('main')?.ariaBusy", path), "false")
}

// eval returns an expression's value as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	return b.call("eval", expression)
}

// await waits until an expression has a value.
func (b *browser) await(expression, want string) {
	b.t.Helper()
	b.until(func() (string, bool) {
		got := b.eval("(v => v === false ? 'not so' : v)(" + expression + ")")
		return fmt.Sprintf("%s is %q, want %q", expression, got, want), got == want
	})
}

func (b *browser) until(check func() (complaint string, ok bool)) {
	b.t.Helper()
	for deadline := time.Now().Add(patience / 4); ; time.Sleep(20 * time.Millisecond) {
		complaint, ok := check()
		if ok {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatal(complaint, "\n", strings.Join(b.trouble, "\n"))
		}
	}
}

// text returns what a reader sees in the elements that match, with one space for any gap.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.eval(fmt.Sprintf(
		"[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(' | ')", selector))), " ")
}

// sees waits until the elements that match show each of some texts, in order.
func (b *browser) sees(selector string, wants ...string) {
	b.t.Helper()
	b.until(func() (string, bool) {
		got := b.text(selector)
		rest := got
		for _, want := range wants {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				return fmt.Sprintf("%s lacks %q in:\n%s", selector, want, got), false
			}
		}
		return "", true
	})
}

// lacks checks that the elements that match show none of some texts.
func (b *browser) lacks(selector string, unwanted ...string) {
	b.t.Helper()
	got := b.text(selector)
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			b.t.Errorf("%s has %q in:\n%s", selector, text, got)
		}
	}
}

// settle lets the page finish what an input began.
func (b *browser) settle() {
	b.t.Helper()
	b.await("new Promise(done => requestAnimationFrame(() => setTimeout(() => done(document.querySelector('main').ariaBusy))))", "false")
}

func (b *browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		b.call("press", key)
		b.settle()
	}
}

// tabTo presses Tab until the focus is on an element that begins with a text.
func (b *browser) tabTo(text string) {
	b.t.Helper()
	for range 60 {
		b.call("press", "Tab")
		if strings.HasPrefix(b.eval("document.activeElement.matches('a, button, input, select') ? document.activeElement.innerText : ''"), text) {
			return
		}
	}
	b.t.Fatalf("Tab never reaches %q", text)
}

// enter types into what has the focus.
func (b *browser) enter(text string) {
	b.t.Helper()
	b.call("type", text)
	b.settle()
}

// click clicks the middle of the first element that matches and is shown.
func (b *browser) click(selector string) {
	b.t.Helper()
	var x, y float64
	_, err := fmt.Sscan(b.eval(fmt.Sprintf(
		"(r => `${r.x + r.width / 2} ${r.y + r.height / 2}`)([...document.querySelectorAll(%q)].find(e => e.checkVisibility()).getBoundingClientRect())", selector)), &x, &y)
	must(b.t, err)
	b.call("click", x, y)
	b.settle()
}

// follow goes to an address as a link in the page does.
func (b *browser) follow(fragment string) {
	b.t.Helper()
	b.travel(fmt.Sprintf("location.hash = %q", fragment))
}

func (b *browser) back() {
	b.t.Helper()
	b.travel("history.back()")
}

func (b *browser) travel(statement string) {
	b.t.Helper()
	b.eval("new Promise(done => { addEventListener('hashchange', () => done(), {once: true}); " + statement + " })")
	b.settle()
}
