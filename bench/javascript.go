package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

var jsWorkloads = []string{"acorn", "markdown-it", "pako", "js-yaml"}

// modules is the project's node_modules, which test.sh installs.
func modules() string { return must(filepath.Abs("../node_modules")) }

func runtimePath(name string) string {
	if name == "bun" {
		return filepath.Join(modules(), "@oven/bun-linux-x64/bin/bun")
	}
	return filepath.Join(modules(), name, "bin/node")
}

func (b *bench) withOwnCache(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(cmd.Environ(), "XDG_CACHE_HOME="+b.path("cache"))
	return cmd
}

// javascript starts each variant several times, because two processes of one
// program do not always end up with the same optimised code.
func (b *bench) javascript() {
	const processes = 5
	istanbul := b.path("istanbul/node_modules")
	output(exec.Command(runtimePath("node-26"), slices.Concat([]string{"javascript/istanbul.cjs", modules(), istanbul}, jsWorkloads)...))
	for runtime := range strings.SplitSeq(*runtimes, ",") {
		var names []string
		samples := map[string][][]float64{}
		for range processes {
			b.do(section{run: func(b *bench) {
				plain, variants := b.jsVariants(runtime, istanbul)
				names = namesOf(variants)
				for _, workload := range jsWorkloads {
					// Just before it is timed, since running the others can cost a workload its optimised code.
					var warming sync.WaitGroup
					for _, v := range append(variants, plain) {
						warming.Go(func() { v.warm(workload, 1500*time.Millisecond) })
					}
					warming.Wait()
					samples[workload] = inRounds(samples[workload], plain, variants, workload, *pairs/3)
				}
			}})
		}
		printTable(runtime, names, jsWorkloads, func(workload string) [][]float64 { return samples[workload] })
	}
}

func (v *variant) warm(workload string, cpu time.Duration) {
	for used := time.Duration(0); used < cpu; {
		slice, _ := v.slice(workload, 1, 2)
		used += slice
	}
}

func (b *bench) jsVariants(runtime, istanbul string) (plain *variant, variants []*variant) {
	program := []string{runtimePath(runtime)}
	if runtime != "bun" {
		// Left to V8, each process would get a young heap of another size, by when it happened to idle.
		program = append(program, "--no-memory-reducer", "--min-semi-space-size=32", "--max-semi-space-size=32")
	}
	prepared := []string{b.branchd, "exec"}
	for _, name := range jsWorkloads {
		prepared = append(prepared, "--include", "**/node_modules/"+name+"/**")
	}
	start := func(name string, prefix []string, libraries string, env ...string) *variant {
		cmd := b.withOwnCache(slices.Concat(prefix, program, []string{"javascript/workloads.cjs", libraries, modules()})...)
		cmd.Env = append(cmd.Env, env...)
		v := b.startVariant(name, cmd)
		variants = append(variants, v)
		return v
	}
	start("plain", nil, modules())
	start("A/A", nil, modules())
	start("off", prepared, modules())
	again, on := start("off after 5 switches", prepared, modules()), start("on", prepared, modules())
	start("istanbul", nil, istanbul)
	if runtime != "bun" {
		start("V8 block coverage", nil, modules(), "NODE_V8_COVERAGE="+b.path("v8"))
	}
	for range 5 {
		for _, verb := range []string{"on", "off"} {
			for _, workload := range jsWorkloads {
				again.warm(workload, 50*time.Millisecond)
			}
			output(exec.Command(b.branchd, "counters", verb, again.pid))
		}
	}
	output(exec.Command(b.branchd, "counters", "on", on.pid))
	return variants[0], variants[1:]
}

// startup times a program that only loads its files.
func (b *bench) startup() {
	const files = 500
	// A real file of ordinary size, with nothing to import.
	body := string(must(os.ReadFile(filepath.Join(modules(), "eslint/lib/shared/naming.js"))))
	fmt.Printf("\n| Start-up, %d files of %d bytes | Plain | A/A adds | Warm cache adds | Cold cache adds |\n|---|---|---|---|---|\n", files, len(body))
	for runtime := range strings.SplitSeq(*runtimes, ",") {
		for _, extension := range []string{"cjs", "mjs"} {
			var main strings.Builder
			for i := range files {
				name, text, load := fmt.Sprint("file", i, ".", extension), body, "require('./%s');\n"
				if extension == "mjs" {
					text, load = strings.Replace(body, "module.exports =", "export default", 1), "import './%s';\n"
				}
				must(0, os.WriteFile(b.path(name), fmt.Appendf(nil, "%s// %d\n", text, i), 0o600))
				fmt.Fprintf(&main, load, name)
			}
			entry := b.path("main." + extension)
			must(0, os.WriteFile(entry, []byte(main.String()), 0o600))
			timed := func(prefix ...string) time.Duration {
				start := time.Now()
				output(b.withOwnCache(append(prefix, runtimePath(runtime), entry)...))
				return time.Since(start)
			}
			must(0, os.RemoveAll(b.path("cache")))
			cold := timed(b.branchd, "exec")
			var plain, control, added []time.Duration
			for range *pairs {
				first, prepared, second := timed(), timed(b.branchd, "exec"), timed()
				plain, control, added = append(plain, first), append(control, second-first), append(added, prepared-first)
			}
			fmt.Printf("| %s, .%s |", runtime, extension)
			for _, d := range []time.Duration{quantile(plain, 0.5), quantile(control, 0.5), quantile(added, 0.5), cold - quantile(plain, 0.5)} {
				fmt.Printf(" %d ms |", d.Milliseconds())
			}
			fmt.Println()
		}
	}
}
