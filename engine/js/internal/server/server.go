// Package server rewrites files for one thread of a JavaScript program, over a
// socket, and leaves each answer in the cache for the next run to find.
//
// A request, an answer and a cache entry all have one shape: three little-endian
// uint32 lengths, then a JSON header, an encoded table, and code. Both ends are of
// one branchd, so the shape needs no version.
package server

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/identity"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/instrument"
	"github.com/branchd/branchd/engine/js/internal/store"
	"github.com/branchd/branchd/internal/pattern"
)

// idle is how long the server outlives the last request. Loading comes in bursts.
const idle = 3 * time.Second

// Options are all that decides an answer, besides the request.
type Options struct {
	// Self is the identity of the branchd that started the program.
	Self        string
	Root, Cache string
	Chosen      pattern.Set
	ExactLines  bool
}

// Encode returns the options as the server's argument.
func (o Options) Encode() string {
	data, _ := json.Marshal(o) // strings cannot fail
	return base64.RawURLEncoding.EncodeToString(data)
}

type request struct {
	Key, Path, Types string
	Prefix           int
}

type answer struct {
	// Key is the request's, so that no file can be given the code of another.
	Key     string               `json:"key"`
	Global  string               `json:"global"`
	Count   int                  `json:"count"`
	Undo    string               `json:"undo"`
	Skipped []branch.SkippedFile `json:"skipped"`
	// Uncounted names those of the skipped files that have no counters at all in this code.
	Uncounted []string `json:"uncounted"`
	// Depends pairs each other file that was read with its stamp.
	Depends [][2]string `json:"depends"`
}

// Serve answers requests until the program ends or goes quiet.
func Serve(encodedOptions string, socket *os.File) error {
	var o Options
	if data, err := base64.RawURLEncoding.DecodeString(encodedOptions); err != nil || json.Unmarshal(data, &o) != nil {
		return errors.New("only Node and Bun call this: use `branchd exec`")
	}
	if self, err := identity.OfSelf(); err != nil || self != o.Self {
		return errors.New("another branchd started this program")
	}
	caches := store.MakeCache(o.Cache) // without one it is only slower
	if caches {
		defer store.Prune(o.Cache)
	}
	defer socket.Close()
	for waiting(socket) {
		parts, err := readMessage(socket)
		if errors.Is(err, io.EOF) {
			return nil
		}
		var r request
		if err != nil || json.Unmarshal(parts[0], &r) != nil {
			return errors.New("the request is cut short")
		}
		entry, settled := o.answer(r, parts[2])
		// Cached first: the program may end as soon as it has its answer, and the next run start.
		if caches && settled && filepath.IsLocal(r.Key) {
			_ = store.Write(filepath.Join(o.Cache, r.Key), entry, 0o600)
		}
		if _, err := socket.Write(entry); err != nil {
			return err
		}
	}
	return nil
}

func waiting(socket *os.File) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(socket.Fd()), Events: unix.POLLIN}}, int(idle.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

var typesByName = map[string]instrument.Types{"none": instrument.TypesNone, "erasable": instrument.TypesErasable, "all": instrument.TypesAll}

// answer also reports whether it may be cached, for which the files that it read must have stood still.
func (o Options) answer(r request, code []byte) (entry []byte, settled bool) {
	start := time.Now().Add(-10 * time.Millisecond) // file times come from a coarse clock
	result := instrument.File(instrument.Request{Path: r.Path, Code: code, Prefix: r.Prefix, Types: typesByName[r.Types], Root: o.Root, Chosen: o.Chosen, ExactLines: o.ExactLines})
	a, settled := answer{Key: r.Key, Global: result.Global, Undo: result.Undo, Skipped: result.Skipped, Uncounted: uncounted(result)}, !result.Volatile
	for _, path := range result.Depends {
		stamp := ""
		if info, err := os.Stat(path); err == nil {
			changed := time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
			stamp, settled = fmt.Sprint(info.Size(), changed.UnixNano()), settled && changed.Before(start)
		}
		a.Depends = append(a.Depends, [2]string{path, stamp})
	}
	var encoded []byte
	if result.Unit != nil {
		a.Count, encoded = result.Unit.Counters, result.Unit.Encode()
	}
	header, _ := json.Marshal(a) // strings cannot fail
	for _, part := range [][]byte{header, encoded, result.Code} {
		entry = binary.LittleEndian.AppendUint32(entry, uint32(len(part)))
	}
	return slices.Concat(entry, header, encoded, result.Code), settled
}

func uncounted(result instrument.Result) (names []string) {
	for _, skipped := range result.Skipped {
		if result.Unit == nil || !slices.ContainsFunc(result.Unit.Files, func(f *table.File) bool { return f.Name == skipped.Name }) {
			names = append(names, skipped.Name)
		}
	}
	return names
}

func readMessage(r io.Reader) (parts [3][]byte, err error) {
	var lengths [3]uint32
	if err := binary.Read(r, binary.LittleEndian, &lengths); err != nil {
		return parts, err
	}
	for i, length := range lengths {
		parts[i] = make([]byte, length)
		if _, err := io.ReadFull(r, parts[i]); err != nil {
			return parts, io.ErrUnexpectedEOF
		}
	}
	return parts, nil
}
