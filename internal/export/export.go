// Package export takes finished profiles to where they are kept. Each such place is a
// [Sink]: a folder, or a spool that feeds a receiver such as Pyroscope or a collector. It knows nothing
// of processes, nor of the daemon.
package export

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/branchd/branchd/internal/atomicfile"
	"github.com/branchd/branchd/internal/export/encoded"
)

// ServiceLabel is the label that names a profile's service.
const ServiceLabel = "service_name"

// A Profile is one window of one process.
type Profile struct {
	PID    int
	Start  time.Time
	Labels map[string]string
	Program
	// Data is without the labels.
	Data encoded.Profile
}

// A Program is what is known of a process beyond its labels.
type Program struct {
	Executable string `json:"executable,omitempty"`
	// ServiceGuessed is set if neither the settings nor the process named the service.
	ServiceGuessed bool `json:"service_guessed,omitempty"`
}

// A Sink keeps profiles. One goroutine calls it. It may wait for a disk, but never for a network.
type Sink interface {
	// Put takes a profile. It counts in [Metrics] whatever it has to drop.
	Put(Profile) error
	// Tidy is called between profiles, and at least once a minute, so it is cheap if there is nothing to do.
	Tidy() error
}

// Metrics say what became of profiles. The vectors have one label, the reason.
type Metrics struct {
	FilesWritten, WriteFailures, Pushes prometheus.Counter
	PushFailures, Dropped               *prometheus.CounterVec
	SpoolBytes, Spooled                 prometheus.Gauge
}

// Block is the least that a file takes on most disks.
const Block = 4 << 10

// OnDisk returns the room that a file of that size takes.
func OnDisk(size int64) int64 { return (size + Block - 1) / Block * Block }

// WriteFile writes a file whole or not at all.
func WriteFile(path string, content []byte) error {
	file, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	_, _ = file.Write(content) // Commit reports a failure
	return file.Commit()
}
