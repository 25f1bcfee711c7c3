package perfdata

import (
	"errors"
	"fmt"
	"io"
)

// The errors speak of "it", as the caller knows the file's name.
var (
	errEmpty      = errors.New("it is empty: check that `perf record` ran")
	errNotPerf    = errors.New("it is not a perf.data file: give one that `perf record` wrote")
	errPacked     = errors.New("it is packed with gzip, zstd or xz: a profile of branchd's needs no import, and a recording must be unpacked, as in `zcat FILE | branchd import -`")
	errVersion1   = errors.New("it has the format of perf before Linux 3.4: record again with a newer perf")
	errBigEndian  = errors.New("it is from a big-endian machine, which branchd does not support")
	errUnfinished = errors.New("it is truncated: its header gives no data, as when `perf record` is still running or was killed. End perf with Ctrl-C or SIGTERM")
	errCompressed = errors.New("it is compressed (`perf record -z`): record without -z")
	errDirectory  = errors.New("it is a folder's worth of files (`perf record --threads`): record without --threads")
	errStat       = errors.New("it holds the totals of `perf stat record`, and no samples: use `perf record`")
	errTrace      = errors.New("it holds a hardware trace, such as Intel PT's: turn that into samples with `perf inject --itrace=i100usl --strip -i FILE -o SAMPLES`")
	errNoEvents   = errors.New("it is damaged: it describes no event")
)

func truncated(part string) error {
	return fmt.Errorf("it is truncated in %s: copy it again, or record again on a disk with room", part)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("it is damaged: %s: copy it again, or record again", fmt.Sprintf(format, args...))
}

// readFailure explains why a part could not be read whole.
func readFailure(part string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return truncated(part)
	}
	return err
}
