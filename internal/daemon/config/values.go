package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	day = 24 * time.Hour
	// maxLabels leaves room for branchd's own among the 30 that Pyroscope takes.
	maxLabels = 16
	// off is what an optional setting is given for any word that turns it off.
	off          = "none"
	defaultBurst = "1%"
	// ExactShare is that share, for machine code where no other is set.
	ExactShare = 0.01
)

func text(s string) (string, error) { return s, nil }

func optionalPath(s string) (string, error) {
	if s == off {
		return "", nil
	}
	return s, nil
}

func meansOff(s string) bool {
	return slices.Contains([]string{"off", "none", "false", "no"}, strings.ToLower(s))
}

func truth(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is not true or false", s)
}

func whole(least, most int) func(string) (int, error) {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(s)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", s, least, most)
		}
		return n, nil
	}
}

// length takes Go's durations, days, and plain seconds as perf and pprof do.
func length(least, most time.Duration) func(string) (time.Duration, error) {
	return func(s string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ReplaceAll(s, " ", ""))
		number, inDays := strings.CutSuffix(s, "d")
		if n, numberErr := strconv.ParseFloat(strings.TrimSpace(number), 64); numberErr == nil && n >= 0 && n <= most.Seconds() {
			if inDays {
				n = min(n*day.Seconds(), most.Seconds()+1)
			}
			d, err = time.Duration(n*float64(time.Second)), nil
		}
		if err != nil || d < least || d > most {
			return 0, fmt.Errorf("%q is not a time from %s to %s: write it like 30s, 5m, 12h or 7d", s, short(least), short(most))
		}
		return d, nil
	}
}

func short(d time.Duration) string {
	switch {
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}

// share wants its percent sign, as 0.5 could mean half a percent or half a core.
func share(most float64) func(string) (float64, error) {
	return func(s string) (float64, error) {
		number, marked := strings.CutSuffix(s, "%")
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err != nil || !marked || !(percent > 0 && percent <= most) {
			return 0, fmt.Errorf("%q is not a share above 0%% and up to %g%%: write it with its sign, like 2%%", s, most)
		}
		return percent / 100, nil
	}
}

// burst takes a share, or the words of a switch. A bare 1 could mean on, 1% or all, and is refused.
func burst(s string) (float64, error) {
	if zero, err := strconv.ParseFloat(strings.TrimRight(s, " %"), 64); meansOff(s) || err == nil && zero == 0 {
		return 0, nil
	}
	if on, _ := truth(s); on && s != "1" {
		s = defaultBurst
	}
	value, err := share(100)(s)
	if err != nil {
		return 0, fmt.Errorf("%w, or write off", err)
	}
	return value, nil
}

// size takes the units of Kubernetes, with or without a B.
func size(s string) (int64, error) {
	number := strings.TrimRightFunc(s, unicode.IsLetter)
	unit := strings.TrimSuffix(strings.ToLower(s[len(number):]), "b")
	scale := map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40}[unit]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if n *= scale; err != nil || !(n >= 16<<10 && n <= 1<<60) {
		return 0, fmt.Errorf("%q is not a size of 16KiB or more: write it like 500MB or 2GiB", s)
	}
	return int64(n), nil
}

func glob(s string) (string, error) {
	if s == "" || !doublestar.ValidatePattern(s) {
		return "", fmt.Errorf("%q is not a name, a path or a glob such as '/opt/**/bin/*'", s)
	}
	return s, nil
}

func hostAndPort(s string) (string, error) {
	if s == "" || s == off {
		return "", nil
	}
	_, port, err := net.SplitHostPort(s)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", fmt.Errorf("%q is not an address such as 127.0.0.1:7472, or :7472 for every interface", s)
	}
	return s, nil
}

func webAddress(s string) (*url.URL, error) {
	if s == "" || s == off {
		return nil, nil
	}
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("it is not a URL such as http://pyroscope:4040") // unquoted, as it may hold a password
	}
	return u, nil
}

func labelValue(s string) (string, error) {
	if len(s) > 1024 || !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		return "", fmt.Errorf("%.40q is not one line of UTF-8, of at most 1,024 bytes", s)
	}
	return s, nil
}

// reservedLabels are those that branchd sets by other means.
var reservedLabels = []string{"service_name", "host", "pid", "evidence", "kind"}

func addLabel(labels *map[string]string, pair string) error {
	name, value, _ := strings.Cut(pair, "=")
	foreign := func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	switch {
	case name == "" || value == "":
		return fmt.Errorf("%q is not a label with a name and a value, such as env=prod", pair)
	case len(name) > 128 || strings.ContainsFunc(name, foreign) || unicode.IsDigit(rune(name[0])) || strings.HasPrefix(name, "__"):
		return fmt.Errorf("%q is not a label's name: use letters, digits and _, and begin with a letter", name)
	case slices.Contains(reservedLabels, name):
		return fmt.Errorf("branchd sets the label %s itself: choose another name, or use the settings service and host", name)
	}
	if *labels == nil {
		*labels = map[string]string{}
	}
	var err error
	(*labels)[name], err = labelValue(value)
	return err
}
