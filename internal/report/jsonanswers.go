package report

import (
	"fmt"
	"slices"

	"github.com/branchd/branchd/branch"
)

// As in json.go, the field names below are promised to users.

type jsonBalanced struct {
	jsonDecisionName
	Count          uint64    `json:"count"`
	Outcome        string    `json:"outcome"`
	Share          float64   `json:"share"`
	Interval       *interval `json:"interval,omitempty"`
	MispredictRate *float64  `json:"mispredict_rate,omitempty"`
}

type jsonOneWay struct {
	jsonDecisionName
	Count   uint64 `json:"count"`
	Outcome string `json:"outcome"`
	Watched int64  `json:"watched_ns"`
}

type jsonUnseenFunction struct {
	jsonPosition
	Function string `json:"function"`
	*jsonAddress
	LastLine int    `json:"last_line"`
	Bound    uint64 `json:"bound,omitempty"`
	Watched  int64  `json:"watched_ns"`
}

type jsonUnseenOutcomes struct {
	jsonDecisionName
	Count    uint64   `json:"count"`
	Outcomes []string `json:"outcomes"`
	Watched  int64    `json:"watched_ns"`
}

type jsonMove struct {
	jsonDecisionName
	Outcome       string   `json:"outcome"`
	Count         uint64   `json:"count"`
	Share         float64  `json:"share"`
	Interval      interval `json:"interval"`
	BaseLine      int      `json:"base_line"`
	BaseCount     uint64   `json:"base_count"`
	BaseShare     float64  `json:"base_share"`
	BaseInterval  interval `json:"base_interval"`
	SourceChanged bool     `json:"source_changed,omitempty"`
}

type jsonBase struct {
	Target       string   `json:"target,omitempty"`
	Compared     int      `json:"compared"`
	Unmatched    int      `json:"unmatched"`
	Unsure       int      `json:"unsure"`
	ChangedFiles []string `json:"changed_files"`
}

func (w *jsonWriter) answers(p, base *branch.Profile, jumps []located) {
	a := answersOf(p, hottestDecisions(p), jumps)
	w.key("answers")
	w.open()
	writeList(w, "balanced", slices.Values(a.balanced), func(d located) jsonBalanced {
		most := d.likeliest()
		j := jsonBalanced{nameOf(d), d.decided, most.Name, d.share(most), d.interval(most), nil}
		if marked, of := mispredictions(d.Decision); of > 0 {
			j.MispredictRate = new(float64(marked) / float64(of))
		}
		return j
	})
	writeList(w, "one_way", slices.Values(a.oneWay), func(d located) jsonOneWay {
		return jsonOneWay{nameOf(d), d.decided, d.likeliest().Name, int64(d.file.Watched)}
	})
	writeList(w, "unseen_functions", slices.Values(a.unseenFunctions), func(f locatedFunction) jsonUnseenFunction {
		at := positionOf(f.file, f.versioned, f.Lines.First, f.Column)
		j := jsonUnseenFunction{at, f.Name, entryAddress(f), f.Lines.Last, entryOf(f.Function, p.Whole).bound, int64(f.file.Watched)}
		if byAddress(f.file) {
			j.LastLine = 0
		}
		return j
	})
	writeList(w, "unseen_outcomes", slices.Values(a.unseenOutcomes), func(d located) jsonUnseenOutcomes {
		return jsonUnseenOutcomes{nameOf(d), d.decided, a.unseen(d, storedName), int64(d.file.Watched)}
	})
	if base != nil {
		c := compare(p, base)
		writeList(w, "moved", slices.Values(c.moved), func(m move) jsonMove {
			return jsonMove{
				nameOf(m.now), m.now.Outcomes[m.outcome].Name, m.now.decided, m.share(), m.interval,
				positionOf(m.before.file, false, m.before.Line, 0).Line, m.before.decided, m.baseShare(), m.baseInterval, m.sourceChanged,
			}
		})
		w.key("base")
		w.write(w.encode(jsonBase{base.Target, c.compared, c.unmatched, c.unsure, append([]string{}, c.changedFiles...)}))
	}
	fmt.Fprint(w, "}")
}
