// Package perfimport makes a profile of a `perf record` file: it decides what each
// event's samples stand for, finds the binaries, and sends the records the way that
// live ones go. It never looks at this machine's processes.
package perfimport

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/perfimport/perfdata"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/merge"
)

// Options configure an import.
type Options struct {
	// Symfs is a folder with the recording's binaries, or empty.
	Symfs string
	Hooks stacks.Hooks
}

// Import reads a recording from a file or a pipe. Its errors speak of that as "it".
func Import(input *os.File, o Options) (*branch.Profile, error) {
	info, err := input.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.New("it is a folder, as `perf record --threads` writes, or --kcore: give one file, recorded without --threads")
	}
	in := &source{file: input, info: info}
	defer in.close()
	all := newBinaries(o.Symfs, in.ended)
	p, err := replay(input, in, all, o.Hooks)
	// That a binary was replaced shows only once its samples have been given wrong names.
	if err == nil && all.markReplaced(p.Duration) && in.whole != nil {
		return replay(io.NewSectionReader(in.whole, 0, in.whole.Size()), in, all, o.Hooks)
	}
	return p, err
}

func replay(input io.Reader, in *source, all *binaries, hooks stacks.Hooks) (*branch.Profile, error) {
	reader, err := perfdata.Open(input, in.asFile)
	if err != nil {
		return nil, err
	}
	all.begin(reader.BuildIDs, reader.Host)
	to := stacks.NewReplay(all, hooks)
	defer to.Close()
	f := newFeed(reader, all, to)
	if err := reader.Read(f); err != nil {
		return nil, err
	}
	samples, err := to.Cut(f.cycleLengths())
	if err != nil {
		return nil, err
	}
	if err := f.describe(&samples); err != nil {
		return nil, err
	}
	p := merge.Join(samples, nil)
	p.Start, p.Duration, p.Target = reader.Start, reader.Duration, f.target()
	if p.Start.IsZero() {
		p.Start = in.ended().Add(-p.Duration)
	}
	return p, nil
}

// A source is a recording's input.
type source struct {
	file  *os.File
	info  os.FileInfo
	whole *io.SectionReader // nil in the pipe format
	spool *os.File          // a copy, if the file format came through a pipe
}

// ended is the latest time at which the recording can have ended.
func (s *source) ended() time.Time {
	if s.info.Mode().IsRegular() {
		return s.info.ModTime()
	}
	return time.Now()
}

func (s *source) asFile(all io.Reader) (*io.SectionReader, error) {
	switch {
	case s.whole != nil:
	case s.info.Mode().IsRegular():
		s.whole = io.NewSectionReader(s.file, 0, s.info.Size())
	default:
		size, err := s.copy(all)
		if err != nil {
			return nil, fmt.Errorf("it came through a pipe but is not in perf's pipe format, and no copy could be kept: %w: name the file, or set TMPDIR to a folder with room", err)
		}
		s.whole = io.NewSectionReader(s.spool, 0, size)
	}
	return s.whole, nil
}

func (s *source) copy(all io.Reader) (size int64, err error) {
	if s.spool, err = os.CreateTemp("", "branchd-import"); err != nil {
		return 0, err
	}
	if err := os.Remove(s.spool.Name()); err != nil {
		return 0, err
	}
	return io.Copy(s.spool, all)
}

func (s *source) close() {
	if s.spool != nil {
		s.spool.Close()
	}
}
