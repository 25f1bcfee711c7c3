package sampler

import (
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A processor is what decides the numbers of a machine's events.
type processor struct {
	vendor        string // as CPUID has it
	family, model int
	cores         []core
}

// A core is a kind of core. A hybrid processor has a PMU for each, whose events count
// only there. The zero value is the one kind of any other processor.
type core struct {
	name string // of its PMU
	kind uint32 // that PMU's type
	cpus []int
}

const bigCores = "cpu_core"

// generic gives the code of one of the PERF_COUNT_HW events.
func (c core) generic(event uint64) code {
	return code{unix.PERF_TYPE_HARDWARE, uint64(c.kind)<<unix.PERF_PMU_TYPE_SHIFT | event}
}

func (c core) raw(config uint64) code {
	if c.name == "" {
		return code{unix.PERF_TYPE_RAW, config}
	}
	return code{c.kind, config}
}

// The models of family 6 whose event for taken branches is known, from Intel's lists as
// Linux has them in tools/perf/pmu-events. The same number means something else on others:
// from Panther Lake on, 0x20c4 counts direct calls.
var (
	sandyBridgeToGraniteRapids = []int{
		0x2a, 0x2d, 0x3a, 0x3e, 0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56, // to Broadwell
		0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6, // Skylake and its successors
		0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0x8f, 0xcf, 0xad, 0xae, // from Ice Lake
	}
	alderLakeToArrowLake = []int{0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac, 0xb5, 0xbd, 0xc5, 0xc6}
	silvermontToGoldmont = []int{0x37, 0x4a, 0x4c, 0x4d, 0x5a, 0x5c, 0x5f, 0x7a}
	gracemontToCrestmont = []int{0xbe, 0xaf, 0xb6} // with no big cores
	pantherLakeAndKin    = []int{0xcc, 0xd5, 0xe5, 0xdd}
)

// intelTakenBranches gives BR_INST_RETIRED.NEAR_TAKEN, or 0 where that is not known.
func (p processor) intelTakenBranches(c core) uint64 {
	among := func(models []int) bool { return p.family == 6 && slices.Contains(models, p.model) }
	small := c.name != "" && c.name != bigCores
	switch {
	case among(pantherLakeAndKin):
		return 0xfbc4
	case among(gracemontToCrestmont), among(alderLakeToArrowLake) && small:
		return 0xc0c4
	case among(sandyBridgeToGraniteRapids), among(alderLakeToArrowLake):
		return 0x20c4
	case among(silvermontToGoldmont):
		return 0x80c4 // ALL_TAKEN_BRANCHES
	}
	return 0
}

func thisProcessor() processor {
	var head []byte
	if file, err := os.Open("/proc/cpuinfo"); err == nil {
		head, _ = io.ReadAll(io.LimitReader(file, 256)) // the kernel takes its time over each entry
		file.Close()
	}
	p := parseCPUInfo(string(head))
	p.cores = kindsOfCore()
	return p
}

func parseCPUInfo(text string) (p processor) {
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimSpace(value); strings.TrimSpace(name) {
		case "vendor_id":
			p.vendor = value
		case "cpu family":
			p.family, _ = strconv.Atoi(value) // 0 is no known one
		case "model":
			p.model, _ = strconv.Atoi(value)
		}
	}
	return p
}

func kindsOfCore() (cores []core) {
	for _, name := range []string{bigCores, "cpu_atom", "cpu_lowpower"} {
		if kind, ok := readNumber(pmuFolder + "/" + name + "/type"); ok {
			cores = append(cores, core{name, uint32(kind), readCPUList(pmuFolder + "/" + name + "/cpus")})
		}
	}
	if len(cores) == 0 {
		return []core{{}}
	}
	return cores
}
