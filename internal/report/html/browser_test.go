package html

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

// A browser is one tab of a headless Chromium, driven by the DevTools protocol over a pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string
	lastID   int
	// trouble holds the exceptions, policy violations and requests that the page caused.
	trouble []string
}

// patience is far more than anything takes, even on a loaded machine.
const patience = time.Minute

func startBrowser(t *testing.T) *browser {
	// The home folder is not t.TempDir, whose removal would race with Chromium's last helpers.
	program := testenv.NeedProgram(t, "chromium")
	home, err := os.MkdirTemp("", "chromium")
	must(t, err)
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+home,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-extensions", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND", "about:blank")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	cmd.Env = append(cmd.Environ(), "HOME="+home, "TMPDIR="+home)
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may be gone already
		_ = cmd.Wait()
		commands.Close()
		replies.Close()
		_ = os.RemoveAll(home)
	})

	b := &browser{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.call(domain+".enable", object{}, nil)
	}
	b.call("Emulation.setDeviceMetricsOverride", object{"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	return b
}

type object = map[string]any

// call sends a command, and notes the events that come before its reply.
func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.lastID++
	command := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	encoded, err := json.Marshal(command)
	must(b.t, err)
	_, err = b.commands.Write(append(encoded, 0))
	must(b.t, err)
	must(b.t, b.replies.SetReadDeadline(time.Now().Add(patience)))
	for {
		raw, err := b.reader.ReadBytes(0)
		must(b.t, err)
		var message struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		must(b.t, json.Unmarshal(raw[:len(raw)-1], &message))
		switch {
		case message.ID == b.lastID && message.Error != nil:
			b.t.Fatalf("%s: %s", method, message.Error)
		case message.ID == b.lastID:
			if result != nil {
				must(b.t, json.Unmarshal(message.Result, result))
			}
			return
		case message.Method == "Runtime.exceptionThrown", message.Method == "Log.entryAdded",
			message.Method == "Network.requestWillBeSent" && !bytes.Contains(raw, []byte(`"type":"Document"`)) && !bytes.Contains(raw, []byte(`"url":"data:`)):
			b.trouble = append(b.trouble, string(message.Params))
		}
	}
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
	b.call("Page.navigate", object{"url": "file://" + path + fragment}, nil)
	b.await(fmt.Sprintf("location.pathname === %q && document.querySelector('main')?.ariaBusy", path), "false")
}

// eval returns an expression's value as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return fmt.Sprint(reply.Result.Value)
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
	for deadline := time.Now().Add(patience / 2); ; time.Sleep(20 * time.Millisecond) {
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

var keyCodes = map[string]int{
	"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40,
}

// press presses keys, and after each lets the page finish what that began.
func (b *browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		event := object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": keyCodes[key]}
		if len(key) == 1 {
			event["text"] = key
		} else if key == "Enter" {
			event["text"] = "\r"
		}
		b.call("Input.dispatchKeyEvent", event, nil)
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": keyCodes[key]}, nil)
		b.await("new Promise(done => requestAnimationFrame(() => setTimeout(() => done(document.querySelector('main').ariaBusy))))", "false")
	}
}

// tabTo presses Tab until the focus is on an element that begins with a text.
func (b *browser) tabTo(text string) {
	b.t.Helper()
	for range 60 {
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Tab", "windowsVirtualKeyCode": keyCodes["Tab"]}, nil)
		if strings.HasPrefix(b.eval("document.activeElement.matches('a, button, input, select') ? document.activeElement.innerText : ''"), text) {
			return
		}
	}
	b.t.Fatalf("Tab never reaches %q", text)
}

// enter types into what has the focus.
func (b *browser) enter(text string) {
	b.t.Helper()
	b.call("Input.insertText", object{"text": text}, nil)
}

// click clicks the middle of the first element that matches.
func (b *browser) click(selector string) {
	b.t.Helper()
	var x, y float64
	_, err := fmt.Sscan(b.eval(fmt.Sprintf(
		"(r => `${r.x + r.width / 2} ${r.y + r.height / 2}`)(document.querySelector(%q).getBoundingClientRect())", selector)), &x, &y)
	must(b.t, err)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", object{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}, nil)
	}
}
