package pprofexport

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
)

// The labels of a stack's task. The pid is a number, as -tagfocus=pid=12 looks for one.
const processKey, threadKey, pidKey = "process", "thread", "pid"

// goPrefix goes before the key of a Go label that would pass for one of branchd's.
const goPrefix = "go."

// clashes also holds for such a key with prefixes, so that no two keys become one.
func clashes(key string) bool {
	for strings.HasPrefix(key, goPrefix) {
		key = key[len(goPrefix):]
	}
	return slices.Contains([]string{processKey, threadKey, pidKey, "evidence", "kind"}, key)
}

func (s *stream) taskLabels(task *branch.Task) (labels []label) {
	if task == nil {
		return nil
	}
	add := func(key, text string) {
		if text != "" { // pprof has no empty label
			labels = append(labels, s.label(printable(key), printable(text)))
		}
	}
	add(processKey, task.Process)
	add(threadKey, task.Thread)
	if task.PID > 0 {
		labels = append(labels, label{key: s.intern(pidKey), number: uint64(task.PID)})
	}
	for _, l := range task.Labels {
		if clashes(l.Key) {
			l.Key = goPrefix + l.Key
		}
		add(l.Key, l.Value)
	}
	return labels
}

// A taskReader gives samples with equal labels the same task. The zero one is ready.
type taskReader struct {
	tasks map[string]*branch.Task
	// textIDs keep a key short, however long the texts that samples share.
	textIDs map[string]uint64
	key     []byte
}

// of takes every label that it does not know for one of Go's, and sorts them as Go does.
func (r *taskReader) of(s *profile.Sample) *branch.Task {
	var pid int64
	if pids := s.NumLabel[pidKey]; len(pids) > 0 {
		pid = pids[0]
	}
	if pid == 0 && len(s.Label) == 0 {
		return nil
	}
	if r.tasks == nil {
		r.tasks, r.textIDs = map[string]*branch.Task{}, map[string]uint64{}
	}
	keys := slices.Sorted(maps.Keys(s.Label))
	r.key = binary.AppendVarint(r.key[:0], pid)
	for _, key := range keys {
		r.key = binary.AppendUvarint(binary.AppendUvarint(r.key, r.textID(key)), r.textID(s.Label[key][0]))
	}
	if r.tasks[string(r.key)] == nil {
		r.tasks[string(r.key)] = newTask(int(pid), keys, s.Label)
	}
	return r.tasks[string(r.key)]
}

func (r *taskReader) textID(text string) uint64 {
	if r.textIDs[text] == 0 {
		r.textIDs[text] = uint64(len(r.textIDs) + 1)
	}
	return r.textIDs[text]
}

func newTask(pid int, keys []string, labels map[string][]string) *branch.Task {
	task := &branch.Task{PID: pid}
	for _, key := range keys {
		switch text := labels[key][0]; {
		case key == processKey:
			task.Process = text
		case key == threadKey:
			task.Thread = text
		case clashes(key):
			task.Labels = append(task.Labels, branch.Label{Key: strings.TrimPrefix(key, goPrefix), Value: text})
		default:
			task.Labels = append(task.Labels, branch.Label{Key: key, Value: text})
		}
	}
	slices.SortStableFunc(task.Labels, func(a, b branch.Label) int { return strings.Compare(a.Key, b.Key) })
	return task
}
