package pprofexport

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// sizeLimit is the most that a profile may take unpacked, in bytes.
const sizeLimit = 1 << 30

var (
	errEmpty     = errors.New("the file is empty: record the profile again")
	errTruncated = errors.New("the profile is cut short: copy or record it again")
	errForeign   = errors.New("not a pprof profile: give a file that `branchd attach` or `branchd run` wrote")
	errTooLarge  = errors.New("the profile is over 1 GiB unpacked: record a shorter window, or count less code with --include")
)

func damaged(cause error) error {
	return fmt.Errorf("the profile is damaged (%w): copy or record it again", cause)
}

// load returns the bytes of a profile, unpacked if it is gzipped, and the allowance for the rest.
func load(r io.Reader, limit int64) (data []byte, a *allowance, err error) {
	if data, err = readStored(r, limit); err != nil {
		return nil, nil, err
	}
	a = newAllowance(int64(len(data)), limit)
	if stored := data; stored[0] == gzipMagic[0] {
		data, err = inflate(a, func() (io.Reader, error) { return gzip.NewReader(bytes.NewReader(stored)) })
	}
	return data, a, err
}

const gzipMagic = "\x1f\x8b"

func readStored(r io.Reader, limit int64) ([]byte, error) {
	buffered := bufio.NewReader(r)
	first, err := buffered.Peek(1)
	switch {
	case errors.Is(err, io.EOF):
		return nil, errEmpty
	case err != nil:
		return nil, err
	}
	// One byte rules out most other files before they are read whole: a profile
	// begins as gzip does, or with a varint or bytes field numbered 1 to 15.
	tag := first[0]
	field, kind := protowire.DecodeTag(uint64(tag))
	if tag != gzipMagic[0] && (field < 1 || field > 15 || kind != protowire.VarintType && kind != protowire.BytesType) {
		return nil, errForeign
	}
	stored, err := io.ReadAll(io.LimitReader(buffered, limit+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(stored)) > limit:
		return nil, errTooLarge
	case tag == gzipMagic[0] && len(stored) > 1 && stored[1] != gzipMagic[1]:
		return nil, errForeign
	}
	return stored, nil
}

// inflate reads a compressed stream twice: first for its size, so that one past the
// allowance is refused without being held, and then into a buffer that fits.
func inflate(a *allowance, open func() (io.Reader, error)) ([]byte, error) {
	r, err := open()
	var size int64
	if err == nil {
		size, err = io.Copy(io.Discard, io.LimitReader(r, min(a.limit, a.left)+1))
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return nil, errTruncated
	case err != nil:
		return nil, damaged(err)
	case size > a.limit:
		return nil, errTooLarge
	case !a.take(size):
		return nil, a.spent
	}
	if r, err = open(); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(r, data)
	return data, err
}
