package native

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/internal/patch"
	"github.com/branchd/branchd/engine/native/internal/choose"
	"github.com/branchd/branchd/engine/native/internal/describe"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// A processKey tells a process from a later one with its pid, and one choice of its code from another.
type processKey struct {
	pid     int
	started uint64
	chosen  string
}

// A preparation is the slow work that has been done for a process. It is for one holder at a time.
type preparation struct {
	// image fits the process for as long as it has this code.
	image *image.Image
	code  []process.Region
	// record is that of the image in use, which may be another branchd's. The engine's mutex guards it.
	record       *image.Record
	files        map[process.Mapping]*os.File
	descriptions map[*image.Module]*describe.Description
	root         *process.Root
	// expiry is nil while it is held.
	expiry *time.Timer
}

// A source is a live.Source.
type source struct {
	*preparation
	engine  *nativeEngine
	key     processKey
	process *process.Process
	options engine.Options
}

func (e *nativeEngine) sourceFor(p *process.Process, o engine.Options) (*source, error) {
	status, err := p.Status()
	if err != nil {
		return nil, err
	}
	s := &source{engine: e, key: processKey{p.PID(), status.Started, fmt.Sprintf("%q", o.Chosen)}, process: p, options: o}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if kept := e.kept[s.key]; kept != nil && kept.expiry != nil && kept.expiry.Stop() {
		s.preparation, kept.expiry = kept, nil
		return s, nil
	}
	s.preparation = &preparation{files: map[process.Mapping]*os.File{}, descriptions: map[*image.Module]*describe.Description{}}
	s.root, _ = p.OpenRoot() // or there is no source, and no debug file
	e.kept[s.key] = s.preparation
	return s, nil
}

// Close keeps the preparation for the next window.
func (s *source) Close() {
	const keptFor = time.Minute
	e := s.engine
	e.mutex.Lock()
	defer e.mutex.Unlock()
	s.expiry = time.AfterFunc(keptFor, func() {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		if e.kept[s.key] == s.preparation {
			delete(e.kept, s.key)
		}
		if s.closeFiles(); s.root != nil {
			s.root.Close()
		}
	})
}

func (p *preparation) closeFiles() {
	for _, file := range p.files {
		file.Close()
	}
	clear(p.files)
	clear(p.descriptions)
}

func (s *source) space() (*image.Space, error) {
	status, err := s.process.Status()
	if err != nil {
		return nil, err
	}
	regions, err := s.process.Regions()
	return image.NewSpace(regions, status.Heap), err
}

func (s *source) Image(memory *patch.Memory) (*image.Image, error) {
	regions, err := s.process.Regions()
	if err != nil {
		return nil, err
	}
	code, space := choose.CodeOfFiles(regions), image.NewSpace(regions, 0)
	if s.image != nil && slices.Equal(code, s.code) && !slices.ContainsFunc(s.image.Mappings(), func(m image.Span) bool { return !space.IsFree(m) }) {
		return s.image, nil
	}
	s.image = nil
	s.closeFiles()
	// The first moment shows where counters would cost most.
	const firstMoment = 400 * time.Millisecond
	places, until := func() []process.Address { return nil }, time.Now()
	if !s.options.Starting {
		places, until = sampler.Places(s.process), until.Add(firstMoment)
	}
	s.engine.planning.Lock()
	defer s.engine.planning.Unlock()
	choice, err := choose.From(s.process, memory, regions, s.options.Chosen)
	if err != nil {
		places()
		return nil, err
	}
	for _, m := range choice.Modules {
		if m.File != nil {
			s.files[m.Mapping] = m.File
		}
	}
	time.Sleep(time.Until(until))
	built, err := image.Build(choice, image.Options{
		Chosen: s.options.Chosen, Samples: places(), ToTheEnd: s.options.Starting, Headroom: s.process.Headroom(), Space: s.space,
	})
	if err == nil {
		s.image, s.code = built, code
	}
	return built, err
}

// Use opens the files of another branchd's image while the process has them. It believes only in those that it maps.
func (s *source) Use(r *image.Record) {
	s.engine.mutex.Lock()
	known := s.record == r
	s.record = r
	s.engine.mutex.Unlock()
	if known || s.image != nil && s.image.Record == r {
		return
	}
	clear(s.descriptions)
	mapped, _ := s.process.Mappings() // or it has none
	for _, m := range r.Modules {
		if s.files[m.Mapping] == nil && slices.Contains(mapped, m.Mapping) {
			if file, err := s.process.OpenMapped(m.Mapping); err == nil {
				s.files[m.Mapping] = file
			}
		}
	}
}
