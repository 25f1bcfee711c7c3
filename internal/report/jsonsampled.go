package report

import (
	"fmt"

	"github.com/branchd/branchd/branch"
)

// As in json.go, the field names below are promised to users.

type jsonRecords struct {
	Source     string `json:"source"`
	Records    uint64 `json:"records"`
	Duplicates uint64 `json:"duplicates"`
	Kernel     uint64 `json:"kernel"`
	Unresolved uint64 `json:"unresolved"`
	Impossible uint64 `json:"impossible"`
}

type jsonObserved struct {
	Evidence           branch.Evidence       `json:"evidence"`
	Observations       uint64                `json:"observations"`
	Effective          float64               `json:"effective"`
	Mispredicts        *uint64               `json:"mispredicts,omitempty"`
	MispredictRate     *float64              `json:"mispredict_rate,omitempty"`
	MispredictInterval *interval             `json:"mispredict_interval,omitempty"`
	Outcomes           []jsonObservedOutcome `json:"outcomes"`
}

type jsonObservedOutcome struct {
	Name        string   `json:"name"`
	Count       uint64   `json:"count"`
	Share       float64  `json:"share"`
	Interval    interval `json:"interval"`
	Mispredicts uint64   `json:"mispredicts,omitempty"`
}

// observedOf leaves out evidence that observed nothing, and so has no shares.
func observedOf(d *branch.Decision) (all []jsonObserved) {
	for _, o := range d.Observed {
		total := totalOf(o.Counts)
		if total == 0 || len(o.Counts) != len(d.Outcomes) {
			continue
		}
		j := jsonObserved{Evidence: o.Evidence, Observations: total, Effective: o.Effective}
		for i, count := range o.Counts {
			share := float64(count) / float64(total)
			j.Outcomes = append(j.Outcomes, jsonObservedOutcome{Name: d.Outcomes[i].Name, Count: count, Share: share, Interval: wilson(share, o.Effective, z95)})
			if i < len(o.Mispredicts) {
				j.Outcomes[i].Mispredicts = o.Mispredicts[i]
			}
		}
		if o.Mispredicts != nil {
			marked := min(totalOf(o.Mispredicts), total)
			rate := float64(marked) / float64(total)
			j.Mispredicts, j.MispredictRate, j.MispredictInterval = &marked, &rate, new(wilson(rate, o.Effective, z95))
		}
		all = append(all, j)
	}
	return all
}

type jsonFrame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// A jsonAddress is what an instruction has beyond its place in the source.
type jsonAddress struct {
	Binary      string      `json:"binary"`
	BuildID     string      `json:"build_id,omitempty"`
	Address     string      `json:"address"`
	InlinedInto []jsonFrame `json:"inlined_into,omitempty"`
}

type jsonInstruction struct {
	jsonFrame
	jsonAddress
}

func instructionOf(at branch.Instruction) (j jsonInstruction) {
	j.Address = fmt.Sprintf("%#x", at.Address)
	if m := at.Location.Mapping; m != nil {
		j.Binary, j.BuildID = m.File, m.BuildID
	}
	for i, f := range at.Location.Frames {
		if frame := (jsonFrame{f.Function, f.File, f.Line}); i == 0 {
			j.jsonFrame = frame
		} else {
			j.InlinedInto = append(j.InlinedInto, frame)
		}
	}
	return j
}

type jsonLead struct {
	File string `json:"file"`
	jsonStep
}

func leadOf(step branch.Step) *jsonLead {
	if step == (branch.Step{}) {
		return nil
	}
	return &jsonLead{step.File, jsonStep{step.Line, step.Column, step.Kind, step.Outcome, ""}}
}

type jsonCall struct {
	jsonInstruction
	Observations uint64       `json:"observations"`
	Targets      []jsonTarget `json:"targets"`
}

type jsonTarget struct {
	jsonInstruction
	Count       uint64  `json:"count"`
	Share       float64 `json:"share"`
	Mispredicts uint64  `json:"mispredicts,omitempty"`
}

func callOf(c branch.IndirectCall) jsonCall {
	j := jsonCall{jsonInstruction: instructionOf(c.At), Observations: callObservations(c)}
	for _, t := range c.Targets {
		j.Targets = append(j.Targets, jsonTarget{instructionOf(t.To), t.Count, float64(t.Count) / float64(j.Observations), t.Mispredicts})
	}
	return j
}

type jsonPath struct {
	jsonInstruction
	Steps []jsonPathStep `json:"steps"`
}

type jsonPathStep struct {
	Address string   `json:"address"`
	Outcome string   `json:"outcome"`
	File    string   `json:"file,omitempty"`
	Line    int      `json:"line,omitempty"`
	Share   *float64 `json:"share,omitempty"`
}

func pathOf(path branch.JumpPath, jumps map[codeAddress]located) jsonPath {
	j := jsonPath{instructionOf(path.Entry), []jsonPathStep{}}
	for _, s := range stepsOf(path, jumps) {
		step := jsonPathStep{Address: fmt.Sprintf("%#x", s.address), Outcome: jumpOutcomes[s.side]}
		if d := s.jump; d.Decision != nil {
			step.File, step.Line, step.Share = d.file.Name, d.Line, new(d.share(d.Outcomes[s.side]))
		}
		j.Steps = append(j.Steps, step)
	}
	return j
}

type jsonMisses struct {
	jsonInstruction
	Count uint64 `json:"count"`
}

func missesOf(m branch.Misses) jsonMisses { return jsonMisses{instructionOf(m.At), m.Count} }

type jsonSite struct {
	jsonPosition
	Function string      `json:"function"`
	Kind     branch.Kind `json:"kind"`
	Text     string      `json:"text,omitempty"`
	Count    uint64      `json:"count"`
	Steady   bool        `json:"steady"`
	Other    uint64      `json:"other"`
	Values   []jsonValue `json:"values"`
}

type jsonValue struct {
	Value string  `json:"value"`
	Count uint64  `json:"count"`
	Share float64 `json:"share"`
}

func siteOf(s locatedSite) jsonSite {
	j := jsonSite{positionOf(s.in.file, s.in.versioned, s.Line, s.Column), s.in.Name, s.Kind, s.Text, s.count, s.steady(), s.Other, []jsonValue{}}
	for _, v := range s.Values {
		j.Values = append(j.Values, jsonValue{v.Name, v.Count, float64(v.Count) / float64(s.count)})
	}
	return j
}
