package native

import (
	"os"
	"slices"
	"sync"
	"time"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/internal/patch"
	"github.com/branchd/branchd/engine/native/internal/choose"
	"github.com/branchd/branchd/engine/native/internal/describe"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// A preparation is the slow work that has been done for a process. It serves that
// one's later windows too, and the processes that were forked from the same parent.
type preparation struct {
	record *image.Record
	// image is nil if another branchd made the record. It fits a process that has this code.
	image        *image.Image
	code         []process.Region
	cancellation choose.Cancellation
	files        map[process.Mapping]*os.File
	root         *process.Root // may be nil
	// holders is guarded by the engine's mutex, and descriptions by describing.
	holders      int
	describing   sync.Mutex
	descriptions map[*image.Module]*describe.Description
}

// A source is a live.Source.
type source struct {
	engine  *nativeEngine
	process *process.Process
	options engine.Options
	held    []*preparation
}

// hold takes the latest preparation that fits, if any does.
func (s *source) hold(fits func(*preparation) bool) *preparation {
	e := s.engine
	e.mutex.Lock()
	defer e.mutex.Unlock()
	i := slices.IndexFunc(e.prepared, fits)
	if i < 0 {
		return nil
	}
	if p := e.prepared[i]; !slices.Contains(s.held, p) {
		s.held = append(s.held, p)
		p.holders++
	}
	return e.prepared[i]
}

func (s *source) add(p *preparation) {
	p.root, _ = s.process.OpenRoot() // or there is no source, and no debug file
	p.descriptions, p.holders, s.held = map[*image.Module]*describe.Description{}, 1, append(s.held, p)
	s.engine.mutex.Lock()
	defer s.engine.mutex.Unlock()
	s.engine.prepared = slices.Insert(s.engine.prepared, 0, p)
}

// Close keeps the preparations for a while, in case another window follows.
func (s *source) Close() {
	const keptFor = 30 * time.Second
	time.AfterFunc(keptFor, func() {
		e := s.engine
		e.mutex.Lock()
		defer e.mutex.Unlock()
		for _, p := range s.held {
			if p.holders--; p.holders == 0 {
				e.prepared = slices.DeleteFunc(e.prepared, func(other *preparation) bool { return other == p })
				p.close()
			}
		}
	})
}

func (p *preparation) close() {
	for _, file := range p.files {
		file.Close()
	}
	if p.root != nil {
		p.root.Close()
	}
}

func isSame(a, b pattern.Set) bool {
	return slices.Equal(a.Include, b.Include) && slices.Equal(a.Exclude, b.Exclude)
}

func (s *source) Image(memory *patch.Memory, everyEdge bool) (*image.Image, error) {
	s.engine.planning.Lock()
	defer s.engine.planning.Unlock()
	regions, err := s.process.Regions()
	if err == nil { // an image that is on its way out is no JIT's code
		err = choose.Admit(s.process, slices.DeleteFunc(slices.Clone(regions), func(r process.Region) bool { return image.MayBeOwn(r.Mapping) }))
	}
	if err != nil {
		return nil, err
	}
	code, space, headroom := choose.CodeOfFiles(regions), image.NewSpace(regions, 0), s.process.Headroom()
	if p := s.hold(func(p *preparation) bool {
		return p.image != nil && slices.Equal(code, p.code) && isSame(p.record.Chosen, s.options.Chosen) && p.image.Fits(space, headroom) &&
			(!everyEdge || !p.record.Derives)
	}); p != nil {
		return p.image, p.cancellation.Refuse(s.process, s.options.Starting)
	}
	// The first moment shows where counters would cost most.
	const firstMoment = 400 * time.Millisecond
	places, until := func() []process.Address { return nil }, time.Now()
	if !s.options.Starting && !everyEdge {
		places, until = sampler.Places(s.process), until.Add(firstMoment)
	}
	choice, err := choose.From(s.process, memory, regions, s.options.Chosen, s.options.Starting)
	if err != nil {
		places()
		return nil, err
	}
	time.Sleep(time.Until(until))
	built, err := image.Build(choice, image.Options{Chosen: s.options.Chosen, Samples: places(), ToTheEnd: s.options.Starting, EveryEdge: everyEdge, Headroom: headroom, Space: s.space})
	if err != nil {
		choice.Close()
		return nil, err
	}
	p := &preparation{record: built.Record, image: built, code: code, cancellation: choice.Cancellation, files: map[process.Mapping]*os.File{}}
	for _, m := range choice.Modules {
		if m.File != nil {
			p.files[m.Mapping] = m.File
		}
	}
	s.add(p)
	return built, nil
}

func (s *source) space() (*image.Space, error) {
	status, err := s.process.Status()
	if err != nil {
		return nil, err
	}
	regions, err := s.process.Regions()
	return image.NewSpace(regions, status.Heap), err
}

func (s *source) Use(r *image.Record) { s.preparationOf(r) }

// preparationOf opens the files of another branchd's record, but believes only in those that the process maps.
func (s *source) preparationOf(r *image.Record) *preparation {
	if p := s.hold(func(p *preparation) bool { return p.record == r }); p != nil {
		return p
	}
	p := &preparation{record: r, files: map[process.Mapping]*os.File{}}
	mapped, _ := s.process.Mappings() // or it has none
	for _, m := range r.Modules {
		if p.files[m.Mapping] == nil && slices.Contains(mapped, m.Mapping) {
			if file, err := s.process.OpenMapped(m.Mapping); err == nil {
				p.files[m.Mapping] = file
			}
		}
	}
	s.add(p)
	return p
}
