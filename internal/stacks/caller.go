package stacks

import (
	"errors"
	"os"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// A caller is a user with fewer rights than branchd, who gets only what that user could read.
// A nil caller has all of branchd's rights.
type caller struct {
	admit  func(*process.Process) bool
	reader *process.Reader
	// refusals is set if samples were left out of the window at hand.
	refusals bool
}

// lend returns the process, to be read with the caller's rights, or nil if it is not the caller's.
func (c *caller) lend(p *process.Process) *process.Process {
	if c == nil {
		return p
	}
	if !c.admit(p) {
		return nil
	}
	p.ReadFor(c.reader)
	return p
}

// vet takes out of a sample what the caller may not see, and reports whether any of it is left.
func (t *tracker) vet(s *space, sample *sampler.Sample) bool {
	c := t.caller
	if c == nil {
		return true
	}
	sample.Kernel = nil
	// Samples come in batches, and one look serves a batch.
	if t.roots[s.pid] == nil && !s.refused && time.Since(s.vetted) > 10*time.Millisecond {
		switch admitted, gone := c.judge(s.pid); {
		case admitted:
			s.vetted = time.Now()
		case !gone:
			s.refused = true
		case len(s.mappings) == 0:
			// Nothing shows that it ever was the caller's to read. Its name and its time are public.
			sample.Stack, sample.Labels, sample.Branches = nil, nil, nil
		}
	}
	c.refusals = c.refusals || s.refused
	return !s.refused
}

func (c *caller) judge(pid int) (admitted, gone bool) {
	p, err := process.Open(pid)
	if err != nil {
		return false, true
	}
	defer p.Close()
	if c.admit(p) {
		return true, false
	}
	// The entries of one that is exiting pass to root, once it has lost its executable.
	_, err = p.Readlink("exe")
	return false, err != nil && !errors.Is(err, os.ErrPermission)
}

// notes are those of the window that ends.
func (c *caller) notes() branch.Notes {
	if c == nil || !c.refusals {
		return nil
	}
	c.refusals = false
	return branch.Notes{branch.SamplesLeftOut.Notef("descendants that are not the caller's to read are left out").Fix("call as root")}
}
