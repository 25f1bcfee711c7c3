package report

import (
	"fmt"
	"slices"

	"github.com/branchd/branchd/branch"
)

// As in json.go, the field names below are promised to users.

type jsonMachineFunction struct {
	jsonAddress
	Size     int               `json:"size"`
	Function string            `json:"function"`
	Evidence branch.Evidence   `json:"evidence"`
	Calls    uint64            `json:"calls"`
	Bound    uint64            `json:"bound,omitempty"`
	Margin   uint64            `json:"margin,omitempty"`
	Jumps    []jsonMachineJump `json:"jumps"`
}

type jsonMachineJump struct {
	Address  string          `json:"address"`
	Evidence branch.Evidence `json:"evidence"`
	Taken    uint64          `json:"taken"`
	NotTaken uint64          `json:"not_taken"`
	Margin   uint64          `json:"margin,omitempty"`
}

type jsonLeftOut struct {
	jsonAddress
	Function string `json:"function"`
	Reason   string `json:"reason"`
	Jumps    int    `json:"jumps"`
}

func addressIn(file *branch.File, address uint64) *jsonAddress {
	return &jsonAddress{Binary: file.Build.Path, BuildID: file.Build.ID, Address: fmt.Sprintf("%#x", address)}
}

// entryAddress returns nil for a function of the source.
func entryAddress(f locatedFunction) *jsonAddress {
	if !byAddress(f.file) {
		return nil
	}
	return addressIn(f.file, uint64(f.Lines.First))
}

// machineCode writes the counts by address, whatever else shows them.
func (w *jsonWriter) machineCode(p *branch.Profile) {
	if !slices.ContainsFunc(p.Files, isBinary) {
		return
	}
	writeList(w, "machine_functions", func(yield func(locatedFunction) bool) {
		for f := range eachFunction(p) {
			if byAddress(f.file) && !yield(f) {
				return
			}
		}
	}, machineFunctionOf)
	all, _ := leftOutOf(p)
	writeList(w, "left_out", slices.Values(all), func(f leftOut) jsonLeftOut {
		return jsonLeftOut{*addressIn(f.in, f.Address), f.Name, f.Reason, f.Jumps}
	})
}

func machineFunctionOf(f locatedFunction) jsonMachineFunction {
	j := jsonMachineFunction{*entryAddress(f), f.length(), f.Name, callsOf(f.Function).evidence, f.Calls, f.Bound, f.Margin, []jsonMachineJump{}}
	for i, d := range f.Decisions {
		if len(d.Outcomes) == 2 && decided(&f.Decisions[i]) > 0 {
			j.Jumps = append(j.Jumps, jsonMachineJump{fmt.Sprintf("%#x", d.Address), d.Evidence, d.Outcomes[0].Count, d.Outcomes[1].Count, d.Margin})
		}
	}
	return j
}
