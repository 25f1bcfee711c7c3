package pprofexport

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/wire"
)

// Some fields of table.proto.
const (
	tableTarget, tableFile, tableBranches = 3, 8, 10
	fileFunction, fileLines               = 5, 6
	functionDecision, decisionOutcome     = 8, 6
	branchesInstruction, branchesMisses   = 8, 13
)

// within returns a message as the field of each number in turn, from the outermost.
func within(message []byte, numbers ...int) []byte {
	for _, number := range slices.Backward(numbers) {
		message = wire.AppendBytes(nil, number, message)
	}
	return message
}

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestASmallFileTakesLittleMemory(t *testing.T) {
	const many = 3 << 20
	empty := func(number int) []byte { return bytes.Repeat(within(nil, number), many) }
	ones := bytes.Repeat([]byte{1}, 3*many)
	valid := withTable(t, nil)
	// One sample with CPU time, at location 9000, which is so many frames of function 9000.
	const id = "\xa8\x46"
	stack := func(name string, depth, frames int) []byte {
		function := wire.AppendValue([]byte("\x08"+id), wire.FunctionName, uint64(wire.Count(valid, wire.ProfileString)))
		sample := slices.Concat(within([]byte(strings.Repeat(id, depth)), 1), within(ones[:typeCount], 2))
		location := slices.Concat([]byte("\x08"+id), bytes.Repeat(within([]byte("\x08"+id), 4), frames))
		return slices.Concat(valid, within([]byte(name), wire.ProfileString), within(function, wire.ProfileFunction), within(location, wire.ProfileLocation), within(sample, wire.ProfileSample))
	}
	for name, data := range map[string][]byte{
		"files":        withTable(t, empty(tableFile)),
		"functions":    withTable(t, within(empty(fileFunction), tableFile)),
		"outcomes":     withTable(t, within(empty(decisionOutcome), tableFile, fileFunction, functionDecision)),
		"lines":        withTable(t, within(ones[:2*many], tableFile, fileLines)),
		"instructions": withTable(t, within(empty(branchesInstruction), tableBranches)),
		"mappings":     slices.Concat(valid, empty(wire.ProfileMapping)),
		"strings":      slices.Concat(valid, empty(wire.ProfileString)),
		"comments":     slices.Concat(valid, within(ones, wire.ProfileComment)),
		"a deep stack": stack("f", many, 1),
		"frames":       stack("f", 10_000, 10_000),
		"a long name":  stack(strings.Repeat("f", 1<<20), 1, 10_000),
	} {
		data = gzipped(t, data)
		var err error
		if took := allocated(func() { _, err = Read(bytes.NewReader(data)) }); !errors.Is(err, errSwells) || took > 128<<20 {
			t.Errorf("%s: %d bytes took %d MiB, and gave %v", name, len(data), took>>20, err)
		}
	}
}

// Generated code that never ran compresses best of all real profiles.
func TestALargeAndRepetitiveProfileOpens(t *testing.T) {
	p := &branch.Profile{}
	for i := range 200 {
		file := branch.File{Name: fmt.Sprintf("gen/%03d.go", i)}
		for line := 1; line < 3000; line += 3 {
			outcomes := []branch.Outcome{{Name: "true", Encloses: []branch.LineRange{{First: line + 1, Last: line + 1}}}, {Name: "false"}}
			file.Functions = append(file.Functions, branch.Function{
				Name: fmt.Sprint("f", line), Lines: branch.LineRange{First: line, Last: line + 2}, Evidence: branch.Exact,
				Decisions: []branch.Decision{{Line: line, Kind: "if", Text: "err != nil", Evidence: branch.Exact, Outcomes: outcomes}},
			})
			file.Lines = append(file.Lines, branch.LineCount{Line: line}, branch.LineCount{Line: line + 1})
		}
		p.Files = append(p.Files, file)
	}
	if n := countDecisions(decode(t, encode(t, p)).Files); n != 200_000 {
		t.Errorf("got %d decisions", n)
	}
}
