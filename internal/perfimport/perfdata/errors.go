package perfdata

import (
	"errors"
	"fmt"
	"io"

	"github.com/branchd/branchd/branch"
)

// The errors speak of "it", as the caller knows the file's name.
var (
	errEmpty      = refusal("it is empty", "check that `perf record` ran")
	errNotPerf    = refusal("it is not a perf.data file", "give one that `perf record` wrote")
	errPacked     = refusal("it is packed with gzip, zstd or xz", "a profile of branchd's needs no import, and a recording must be unpacked, as in `zcat FILE | branchd import -`")
	errVersion1   = refusal("it has the format of perf before Linux 3.4", "record again with a newer perf")
	errBigEndian  = errors.New("it is from a big-endian machine, which branchd does not support")
	errUnfinished = refusal("it is truncated: its header gives no data, as when `perf record` is still running or was killed", "end perf with Ctrl-C or SIGTERM")
	errCompressed = refusal("it is compressed (`perf record -z`)", "record without -z")
	errDirectory  = refusal("it is a folder's worth of files (`perf record --threads`)", "record without --threads")
	errStat       = refusal("it holds the totals of `perf stat record`, and no samples", "use `perf record`")
	errTrace      = refusal("it holds a hardware trace, such as Intel PT's", "turn that into samples with `perf inject --itrace=i100usl --strip -i FILE -o SAMPLES`")
	errNoEvents   = errors.New("it is damaged: it describes no event")
)

func refusal(cause, remedy string) error { return branch.WithRemedy(errors.New(cause), remedy) }

func truncated(part string) error {
	return refusal("it is truncated in "+part, "copy it again, or record again on a disk with room")
}

func damaged(format string, args ...any) error {
	return refusal("it is damaged: "+fmt.Sprintf(format, args...), "copy it again, or record again")
}

// readFailure explains why a part could not be read whole.
func readFailure(part string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return truncated(part)
	}
	return err
}
