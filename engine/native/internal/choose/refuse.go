package choose

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"go/version"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
)

// readTime bounds the reading of a file's tables. A sound one takes a small part of it.
const readTime = time.Minute

// The releases of Go whose runtimes the hooks have been tested with.
const oldestGo, newestGo = "go1.18", "go1.27"

// Admit says why a process cannot be counted, whatever its files hold.
func Admit(p *process.Process, regions []process.Region) error {
	const atHWCap2, fsgsbase = 26, 2
	vector, _ := unix.Auxv() // without it, nothing is known to work
	if !slices.ContainsFunc(vector, func(entry [2]uintptr) bool { return entry[0] == atHWCap2 && entry[1]&fsgsbase != 0 }) {
		return errors.New("threads cannot set their GS register here, which takes Linux 5.9 and a processor with FSGSBASE")
	}
	status, err := p.Status()
	if err != nil {
		return err
	}
	for _, r := range CodeOfFiles(regions) {
		for prefix, runtime := range runtimesByName {
			if strings.HasPrefix(path.Base(r.Path)+".", prefix) {
				return refuseRuntime(runtime)
			}
		}
	}
	// Less than this is a few trampolines, such as libffi's.
	const ofJIT = 256 << 10
	var generated process.Address
	for _, r := range regions {
		if r.Executable() && (r.Path == "" || strings.HasPrefix(r.Path, "[anon:") || strings.HasPrefix(r.Path, "/memfd:")) {
			generated += r.Limit - r.Start
		}
	}
	if generated >= ofJIT && status.Caught>>(unix.SIGSEGV-1)&1 != 0 {
		return errors.New("it generates code and handles faults, as a JIT's runtime does, and so may depend on where its code runs")
	}
	return nil
}

// A JIT may enter compiled code anywhere, and its signal handlers look at the PC.
var runtimesByName = map[string]string{
	"libjvm.so": "a JVM", "libjli.so": "a JVM", "libj9vm": "a JVM", "node.": "V8", "deno.": "V8", "bun.": "JavaScriptCore", "libnode.so": "V8", "libv8.so": "V8", "libcoreclr.so": ".NET", "libmono": "Mono",
	"libjulia": "Julia", "libgo.so": "gccgo's runtime", "ntdll.so": "Wine", "libjavascriptcore": "JavaScriptCore", "libmozjs": "SpiderMonkey", "libxul.so": "SpiderMonkey",
}

var runtimesBySymbol = map[string]string{"_ZN2v87Isolate": "V8", "JNI_CreateJavaVM": "a JVM", "graal_create_isolate": "GraalVM", "lisp_startup_options": "SBCL"}

func refuseRuntime(name string) error {
	err := fmt.Errorf("it runs %s, whose signal handlers depend on where its code runs", name)
	if name == "V8" || name == "JavaScriptCore" {
		return branch.WithRemedy(err, "for JavaScript's own counters, start it with `branchd exec`")
	}
	return err
}

func refuseFile(name string, file *symbol.File) error {
	exported := file.SymbolTable(elf.SHT_DYNSYM)
	for s := range exported.Functions {
		symbol := exported.Name(s.NameAt)
		for prefix, runtime := range runtimesBySymbol {
			if strings.HasPrefix(symbol, prefix) {
				return refuseRuntime(runtime)
			}
		}
	}
	if file.SectionHeader("__rseq_cs").Size+file.SectionHeader("__rseq_table").Size > 0 {
		return fmt.Errorf("%s has restartable sequences, which the kernel knows by their addresses", name)
	}
	return nil
}

// Cancellation is what a process's files show of pthread_cancel. glibc does that by a signal whose
// handler unwinds the stack, and from a PC that no table covers it would skip the destructors.
type Cancellation struct{ mayCancel, mayBeHidden, hasCleanups bool }

func (c *Cancellation) look(name string, file *symbol.File) {
	if isRuntime(name) {
		return
	}
	c.hasCleanups = c.hasCleanups || file.SectionHeader(".gcc_except_table").Size > 0
	c.mayBeHidden = c.mayBeHidden || file.SymbolTable(elf.SHT_DYNSYM).Len() <= 1 // it is static
	for _, table := range []string{".dynstr", ".strtab"} {
		names, _ := file.Section(table).ReadAll(64 << 20) // or it is not known to
		c.mayCancel = c.mayCancel || bytes.Contains(names, []byte("pthread_cancel\x00"))
	}
}

// Refuse goes by the signal's handler, which glibc installs when it is first needed.
func (c *Cancellation) Refuse(p *process.Process, starting bool) error {
	const signal = 32
	status, err := p.Status()
	if has := status.Caught>>(signal-1)&1 != 0; err == nil && c.hasCleanups && (c.mayCancel && (has || starting) || c.mayBeHidden && has) {
		return errors.New("it cancels threads that may have destructors to run, which no unwinder could find from the copy of their code")
	}
	return err
}

// refuseGo goes by sections too, since Go code that was taken for C would be run without its runtime's hooks.
func refuseGo(name string, file *os.File, parsed *symbol.File) error {
	info, err := buildinfo.Read(file)
	has := func(section string) bool { return parsed.SectionHeader(section).Size > 0 }
	switch {
	case err != nil && !parsed.IsGo() && !slices.ContainsFunc([]string{".gopclntab", ".noptrdata", ".go.buildinfo"}, has):
		return nil
	case err != nil:
		return fmt.Errorf("%s does not say which Go built it", name)
	}
	release, _, _ := strings.Cut(info.GoVersion, " ") // experiments follow
	if language := version.Lang(release); version.Compare(language, oldestGo) < 0 || version.Compare(language, newestGo) > 0 {
		return fmt.Errorf("%s was built by %q, and only the runtimes of %s to %s are known", name, release, oldestGo, newestGo)
	} else if !parsed.IsGo() {
		return fmt.Errorf("%s has no table of its Go functions that can be read", name)
	}
	// Such a program checks its own code as it starts.
	for _, setting := range info.Settings {
		if setting.Key == "GOFIPS140" && setting.Value != "off" || setting.Key == "GOEXPERIMENT" && strings.Contains(setting.Value, "boringcrypto") {
			return fmt.Errorf("%s was built for FIPS 140, under which its code must not change", name)
		}
	}
	return nil
}
