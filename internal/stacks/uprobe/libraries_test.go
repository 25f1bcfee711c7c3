//go:build measure

package uprobe

import (
	"bufio"
	"cmp"
	"debug/elf"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
	"github.com/branchd/branchd/internal/testenv"
)

var libraries = flag.Duration("libraries", 30*time.Second, "probe real Go libraries for this `long`, and compare with every execution")

// Real code has phases and long loops, which made-up programs lack. Its truth comes from
// one round with a probe on every jump. The runtime is left out: that slowness changes it.
func TestLibraries(t *testing.T) {
	needProbes(t)
	program := filepath.Join(t.TempDir(), "libraries")
	run(t, "go", "build", "-o", program, "./testdata/libraries")
	cmd := exec.Command(program, filepath.Join(strings.TrimSpace(run(t, "go", "env", "GOROOT")), "src/net/http/server.go"))
	input, output := must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))
	testenv.Start(t, cmd)
	output.Scan()
	truth := countAll(t, program, cmd.Process.Pid, func() {
		fmt.Fprintln(input)
		output.Scan()
	})
	input.Close()

	samples := watch(t, cmd.Process.Pid, 0.02, after(*libraries))
	found := byAddress(samples)
	total := func(address uint64) uint64 { return truth[address][0] + truth[address][1] }
	hottest := slices.SortedFunc(maps.Keys(truth), func(a, b uint64) int { return cmp.Compare(total(b), total(a)) })[:100]
	var seen, within2, within5, covered int
	for _, address := range hottest {
		j, ok := found[address]
		if !ok {
			continue
		}
		want := float64(truth[address][0]) / float64(total(address))
		share, low, high := interval(j.Observed)
		seen, covered = seen+1, covered+count(low <= want && want <= high)
		within2, within5 = within2+count(math.Abs(share-want) <= 0.02), within5+count(math.Abs(share-want) <= 0.05)
	}
	t.Logf("of the hottest 100 jumps, %d were seen, %d are within 2 points, %d within 5, and %d intervals cover the truth", seen, within2, within5, covered)
	t.Log(samples.Notes)
	if seen == 0 || covered*100 < seen*85 {
		t.Error("none was seen, or too few intervals cover the truth")
	}
}

// countAll gives the times that each jump outside the runtime is taken and not, during work.
func countAll(t *testing.T, program string, pid int, work func()) map[uint64][2]uint64 {
	content, file := must(os.ReadFile(program)), must(elf.Open(program))
	defer file.Close()
	text := file.Section(".text")
	var all []x86.Instruction
	options := link.UprobeMultiOptions{PID: uint32(pid)}
	for _, s := range must(file.Symbols()) {
		if elf.ST_TYPE(s.Info) != elf.STT_FUNC || !strings.Contains(s.Name, ".") || strings.Contains(s.Name, "runtime") || strings.HasPrefix(s.Name, "sync") {
			continue
		}
		f, err := x86.Decode(content[s.Value-text.Addr+text.Offset:][:s.Size], object.Address(s.Value))
		if err != nil {
			continue
		}
		for _, in := range f.Instructions {
			if emulated(in) {
				options.Addresses = append(options.Addresses, uint64(in.Address)-text.Addr+text.Offset)
				options.Cookies = append(options.Cookies, uint64(len(all))<<16)
				all = append(all, in)
			}
		}
	}

	counts := must(ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 8, ValueSize: 8, MaxEntries: 1 << 16}))
	defer counts.Close()
	const flagsOffset = 18 * 8 // in struct pt_regs
	keyArguments := asm.Instructions{asm.LoadMapPtr(asm.R1, counts.FD()), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, -8)}
	counter := must(ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti, License: "MIT",
		// counts[cookie|flags]++
		Instructions: slices.Concat(asm.Instructions{
			asm.LoadMem(asm.R6, asm.R1, flagsOffset, asm.DWord), asm.And.Imm(asm.R6, 0xffff),
			asm.FnGetAttachCookie.Call(), asm.Or.Reg(asm.R0, asm.R6), asm.StoreMem(asm.RFP, -8, asm.R0, asm.DWord),
		}, keyArguments, asm.Instructions{
			asm.FnMapLookupElem.Call(), asm.Mov.Imm(asm.R1, 1), asm.JEq.Imm(asm.R0, 0, "first"),
			asm.StoreXAdd(asm.R0, asm.R1, asm.DWord), asm.Ja.Label("end"),
			asm.StoreMem(asm.RFP, -16, asm.R1, asm.DWord).WithSymbol("first"),
		}, keyArguments, asm.Instructions{
			asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, -16), asm.Mov.Imm(asm.R4, 0), asm.FnMapUpdateElem.Call(),
			asm.Mov.Imm(asm.R0, 0).WithSymbol("end"), asm.Return(),
		}),
	}))
	defer counter.Close()
	probes := must(must(link.OpenExecutable(program)).UprobeMulti(nil, counter, &options))
	work()
	probes.Close()

	truth := map[uint64][2]uint64{}
	var key, n uint64
	for entries := counts.Iterate(); entries.Next(&key, &n); {
		in := all[key>>16]
		both := truth[uint64(in.Address)]
		both[count(!in.Condition.Taken(key&0xffff))] += n
		truth[uint64(in.Address)] = both
	}
	t.Logf("%d of %d jumps ran", len(truth), len(all))
	return truth
}
