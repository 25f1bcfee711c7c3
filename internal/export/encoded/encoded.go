// Package encoded edits a pprof profile without decoding it: it adds labels, and splits it to
// fit a store's limits. Field by field, that is several times cheaper than building it again.
package encoded

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/branchd/branchd/internal/room"
	"github.com/branchd/branchd/internal/wire"
)

// A Profile is unpacked pprof, as branchd writes it. It is never changed.
type Profile []byte

// Unpack undoes Pack.
func Unpack(packed []byte) (Profile, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(packed[len(packed)-4:])) // gzip ends with the size
	if !room.Inflates(uint64(len(packed)), uint64(size)) {
		return nil, gzip.ErrChecksum
	}
	data := make([]byte, size)
	_, err = io.ReadFull(unzipped, data)
	return data, err
}

// packers are kept, as each takes over a megabyte.
var packers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

// Pack gzips the profile.
func (p Profile) Pack() []byte { return Gzip(p) }

// Gzip packs any bytes, as Pack does.
func Gzip(p []byte) []byte {
	packed := bytes.NewBuffer(make([]byte, 0, len(p)/2))
	w := packers.Get().(*gzip.Writer)
	defer packers.Put(w)
	w.Reset(packed)
	_, _ = w.Write(p) // a buffer takes all
	_ = w.Close()
	return packed.Bytes()
}

// Samples is the number of its samples.
func (p Profile) Samples() int { return wire.Count(p, wire.ProfileSample) }

// WithLabels puts labels on each sample, for -tagfocus and -tagroot, and in a comment.
func (p Profile) WithLabels(labels map[string]string) Profile {
	var onSample, tail []byte
	next := uint64(wire.Count(p, wire.ProfileString))
	intern := func(text string) uint64 {
		tail = wire.AppendBytes(tail, wire.ProfileString, validText([]byte(text)))
		next++
		return next - 1
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		onSample = wire.AppendBytes(onSample, wire.SampleLabel, wire.AppendValue(wire.AppendValue(nil, wire.LabelKey, intern(name)), wire.LabelText, intern(labels[name])))
		pairs = append(pairs, fmt.Sprintf("%s=%q", name, labels[name]))
	}
	comment := intern("Labels: " + strings.Join(pairs, " "))
	tail = wire.AppendValue(tail, wire.ProfileComment, comment)

	result := make([]byte, 0, len(p)+p.Samples()*(len(onSample)+1)+len(tail))
	var sample []byte
	for f := range wire.Fields(p) {
		if f.Number == wire.ProfileSample {
			sample = append(append(sample[:0], f.Content...), onSample...)
			result = wire.AppendBytes(result, wire.ProfileSample, sample)
		} else {
			result = append(result, f.Whole...)
		}
	}
	return append(result, tail...)
}

// StartingAt gives the profile another start.
func (p Profile) StartingAt(start time.Time) Profile {
	result := wire.AppendValue(make([]byte, 0, len(p)+16), wire.ProfileTime, uint64(start.UnixNano()))
	for f := range wire.Fields(p) {
		if f.Number != wire.ProfileTime {
			result = append(result, f.Whole...)
		}
	}
	return result
}
