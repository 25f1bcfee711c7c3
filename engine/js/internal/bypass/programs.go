package bypass

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/branchd/branchd/engine/internal/handover"
	"github.com/branchd/branchd/internal/object"
)

// others are programs that run JavaScript and take no preload.
var others = []string{"chrome", "chromium", "chrome-headless-shell", "headless_shell", "msedge", "firefox", "firefox-bin", "firefox-esr", "WPEWebProcess", "WebKitWebProcess", "workerd", "deno"}

// Identify gives nil for a program that runs no JavaScript. inProject says that
// the run is of a JavaScript project, where a runtime that goes uncounted is always worth a note.
func Identify(file *os.File, inProject bool) *handover.Program {
	if file == nil {
		return nil
	}
	path, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd())) // without it, only its symbols tell
	if slices.Contains(others, filepath.Base(path)) {
		return &handover.Program{Holds: IsScript, Why: "only Node and Bun have counters"}
	}
	names := dynamicNames(file)
	if !bytes.Contains(names, []byte("\x00napi_create_function\x00")) && !bytes.Contains(names, []byte("\x00libnode.so")) {
		return nil
	}
	isNode := bytes.Contains(names, []byte("\x00_ZN4node5Start")) || bytes.Contains(names, []byte("\x00libnode.so"))
	return &handover.Program{
		HandsOver: true, Own: inProject, Holds: IsScript,
		// Bun is also a package manager and a script runner. Node makes no thread for -v or --run.
		OnlyIfGenerates: !isNode,
		Why:             "it did not load branchd's preload",
		Remedy:          "let it keep NODE_OPTIONS or BUN_OPTIONS, as in NODE_OPTIONS=\"$NODE_OPTIONS --more\"",
	}
}

// dynamicNames gives the names of what a program exports and needs, each between NULs.
func dynamicNames(file *os.File) []byte {
	const longest = 32 << 20
	program, err := object.OpenFile(file)
	if err != nil {
		return nil
	}
	names, _ := program.Section(".dynstr").ReadAll(longest) // what cannot be read names nothing
	return names
}
