package merge

import (
	"time"

	"github.com/branchd/branchd/branch"
)

// findHotPaths sets the HotPath of every function that was sampled.
func findHotPaths(files []branch.File) {
	for i := range files {
		for j := range files[i].Functions {
			if f := &files[i].Functions[j]; f.CPU > 0 && !f.InSource {
				f.HotPath = hotPath(&files[i], f)
			}
		}
	}
}

// hotPath descends from the function's entry into the nested outcome with the most
// time, until more time lies outside all nested outcomes than in that one.
func hotPath(file *branch.File, f *branch.Function) []branch.Step {
	outcomes := nestOutcomes(f)
	inside := map[way][]way{} // the zero way is the entry
	placed := map[way]bool{}
	for _, s := range outcomes {
		if s.item.outcome.CPU <= 0 || placed[s.item] {
			continue
		}
		placed[s.item] = true
		var parent way
		if s.parent >= 0 {
			parent = outcomes[s.parent].item
		}
		inside[parent] = append(inside[parent], s.item)
	}

	var path []branch.Step
	for at, cpu := (way{}), f.CPU; len(inside[at]) > 0; {
		var nested time.Duration
		hottest := inside[at][0]
		for _, w := range inside[at] {
			nested += w.outcome.CPU
			if w.outcome.CPU > hottest.outcome.CPU {
				hottest = w
			}
		}
		if hottest.outcome.CPU < cpu-nested {
			break
		}
		path = append(path, hottest.step(file))
		at, cpu = hottest, hottest.outcome.CPU
	}
	return path
}
