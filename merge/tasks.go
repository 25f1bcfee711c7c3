package merge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
)

// otherProcesses stands for those whose names found no room in a sum.
const otherProcesses = "[other processes]"

// details are the forms in which a sum keeps a task, the fullest first, and how many it
// keeps of each. Pids, and the names of threads, come and go without end, and each
// new one would have every stack stored again.
var details = [...]struct {
	most int
	of   func(branch.Task) branch.Task
}{
	{1000, func(t branch.Task) branch.Task { return t }},
	{250, func(t branch.Task) branch.Task { return branch.Task{PID: t.PID, Process: t.Process} }},
	{250, func(t branch.Task) branch.Task { return branch.Task{Process: t.Process} }},
	{1, func(branch.Task) branch.Task { return branch.Task{Process: otherProcesses} }},
}

// A taskSet holds the tasks of a sum. The zero set is empty.
type taskSet struct {
	byKey map[string]keptTask
	kept  [len(details)]int
}

// A keptTask is zero for a task that is not known.
type keptTask struct {
	*branch.Task
	id uint64
}

// admit returns what stands for each task of a profile. The busiest get the room that is
// left. The first profile's all do, so that a sum of one profile is that profile.
func (s *taskSet) admit(stacks []branch.Stack) map[*branch.Task]keptTask {
	first := s.byKey == nil
	if first {
		s.byKey = map[string]keptTask{}
	}
	admitted := map[*branch.Task]keptTask{}
	for _, task := range busiestTasks(stacks) {
		admitted[task] = s.keep(task, first)
	}
	return admitted
}

func (s *taskSet) keep(task *branch.Task, whole bool) keptTask {
	for i := 0; ; i++ { // the last form is the same for all
		t := details[i].of(*task)
		key := fmt.Sprintf("%d %q %q %q", t.PID, t.Process, t.Thread, t.Labels)
		kept, known := s.byKey[key]
		if known {
			return kept
		}
		if whole || s.kept[i] < details[i].most {
			s.kept[i]++
			s.byKey[key] = keptTask{&t, uint64(len(s.byKey) + 1)}
			return s.byKey[key]
		}
	}
}

func busiestTasks(stacks []branch.Stack) (tasks []*branch.Task) {
	cpu := map[*branch.Task]time.Duration{}
	for _, stack := range stacks {
		if _, known := cpu[stack.Task]; !known && stack.Task != nil {
			tasks = append(tasks, stack.Task)
		}
		cpu[stack.Task] += stack.CPU
	}
	slices.SortStableFunc(tasks, func(a, b *branch.Task) int { return cmp.Compare(cpu[b], cpu[a]) })
	return tasks
}
