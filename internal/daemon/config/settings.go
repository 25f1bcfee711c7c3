package config

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Setting is a flag, an environment variable and a key of the file.
type Setting struct {
	Name, Default string
	// Usage is the flag's help, with the name of its value in back quotes.
	Usage string
	// Bare is the value of a flag that is given without one, if it may be.
	Bare string

	list bool
	// isPath marks a setting that a file gives relative to itself.
	isPath bool
	// optional marks one that off, none and the like set to nothing, whatever a lower source says.
	optional bool
	set      func(*Config, string) error
}

// Settings lists them all, in the order of the help.
var Settings = []Setting{
	{Name: "config", Usage: "read settings from this YAML `FILE`", set: func(*Config, string) error { return nil }},

	{Name: "pid", Usage: "select the process that has this `PID` now (repeatable)", list: true,
		set: func(c *Config, s string) error { return appendTo(&c.rule.PIDs, s, whole(1, 1<<22)) }},
	{Name: "exe", Usage: "select by executable: a name, a path or a `GLOB` (repeatable)", list: true,
		set: func(c *Config, s string) error { return appendTo(&c.rule.Exes, s, glob) }},
	{Name: "cgroup", Usage: "select in and below a cgroup: a name, a path or a `GLOB` (repeatable)", list: true,
		set: func(c *Config, s string) error { return appendTo(&c.rule.Cgroups, s, glob) }},
	{Name: "prepared", Usage: "select processes that have counters", Bare: "true",
		set: into(func(c *Config) *bool { return &c.rule.Prepared }, truth)},
	{Name: "scan-interval", Default: "5s", Usage: "look for new processes at this `INTERVAL`",
		set: into(func(c *Config) *time.Duration { return &c.ScanInterval }, length(10*time.Millisecond, time.Hour))},
	{Name: "max-targets", Default: "200", Usage: "profile at most `N` selected processes",
		set: into(func(c *Config) *int { return &c.MaxTargets }, whole(1, 100_000))},

	{Name: "service", Usage: "label selected processes with this service `NAME` (default: the program's)",
		set: into(func(c *Config) *string { return &c.rule.Service }, labelValue)},
	{Name: "host", Usage: "label profiles with this host `NAME` (default: the hostname)",
		set: into(func(c *Config) *string { return &c.Host }, labelValue)},
	{Name: "label", Usage: "add the label `NAME=VALUE` to every profile (repeatable)", list: true,
		set: func(c *Config, s string) error { return addLabel(&c.Labels, s) }},

	{Name: "window", Default: "1m", Usage: "end a profile, and begin the next, at this `INTERVAL`",
		set: into(func(c *Config) *time.Duration { return &c.Window }, length(100*time.Millisecond, 30*time.Minute))},
	{Name: "frequency", Default: "19", Usage: "take `N` samples for each second of a selected process's CPU time",
		set: into(func(c *Config) *int { return &c.Frequency }, whole(1, 10_000))},
	{Name: "no-counters", Usage: "only sample, and never pause a target", Bare: "true",
		set: into(func(c *Config) *bool { return &c.NoCounters }, truth)},
	{Name: "exact", Usage: "count the jumps of native programs that have no counters too, in bursts (default share: " + defaultBurst + ")", Bare: "true",
		set: into(func(c *Config) *bool { return &c.Exact }, truth)},
	{Name: "no-hardware-events", Usage: "leave the processor's counters alone: sample by cpu-clock, and take no branch records", Bare: "true",
		set: into(func(c *Config) *bool { return &c.NoHardware }, truth)},
	{Name: "no-children", Usage: "leave out the descendants of a process", Bare: "true",
		set: into(func(c *Config) *bool { return &c.NoChildren }, truth)},
	{Name: "go-labels", Usage: "keep Go's pprof labels on samples; they may hold user data", Bare: "true",
		set: into(func(c *Config) *bool { return &c.GoLabels }, truth)},
	{Name: "burst", Usage: "count hot functions only in bursts, within this `SHARE` of each target's CPU", Bare: defaultBurst,
		set: into(func(c *Config) *float64 { return &c.Burst }, burst)},
	{Name: "max-cpu", Default: "5%", Usage: "sample less, in longer windows, to stay within this `SHARE` of one core",
		set: into(func(c *Config) *float64 { return &c.MaxCPU }, share(10_000))},

	{Name: "state-dir", Usage: "keep the spool and the daemon's state in `DIR` (default for root: /var/lib/branchd)", isPath: true,
		set: into(func(c *Config) *string { return &c.StateDir }, text)},
	{Name: "output-dir", Usage: "write profiles to `DIR` (default if nothing is pushed: profiles in the state folder)", isPath: true, optional: true,
		set: into(func(c *Config) *string { return &c.OutputDir }, text)},
	{Name: "output-size", Default: "1GiB", Usage: "delete this host's oldest profiles beyond this `SIZE`",
		set: into(func(c *Config) *int64 { return &c.OutputSize }, size)},
	{Name: "output-age", Default: "7d", Usage: "delete this host's profiles at this `AGE`",
		set: into(func(c *Config) *time.Duration { return &c.OutputAge }, length(time.Second, 3650*day))},
	{Name: "scrape-only", Usage: "write and push nothing: keep the selected processes ready for a scraper", Bare: "true",
		set: into(func(c *Config) *bool { return &c.ScrapeOnly }, truth)},

	{Name: "push-url", Usage: "push profiles to the Pyroscope at this `URL`", optional: true,
		set: func(c *Config, s string) (err error) { c.Push.URL, err = webAddress(s); return err }},
	{Name: "push-tenant", Usage: "push as this `TENANT` (X-Scope-OrgID)",
		set: into(func(c *Config) *string { return &c.Push.Tenant }, labelValue)},
	{Name: "push-user", Usage: "push with basic authentication as `USER`, with the push token as password",
		set: into(func(c *Config) *string { return &c.Push.User }, labelValue)},
	{Name: "push-token-file", Usage: "read the push token from `FILE` (or set BRANCHD_PUSH_TOKEN)", isPath: true, optional: true,
		set: into(func(c *Config) *string { return &c.pushTokenFile }, optionalPath)},
	{Name: "push-ca", Usage: "trust the certificates in this PEM `FILE` when pushing", isPath: true, optional: true,
		set: into(func(c *Config) *string { return &c.Push.CAFile }, optionalPath)},
	{Name: "otlp-url", Usage: "push profiles by OTLP/HTTP to the collector at this `URL`; env takes it from OTEL_EXPORTER_OTLP_ENDPOINT", optional: true,
		set: into(func(c *Config) *string { return &c.otlpURL }, otlpAddress)},
	{Name: "push-timeout", Default: "30s", Usage: "try a push again after this `TIME` without an answer",
		set: into(func(c *Config) *time.Duration { return &c.Push.Timeout }, length(10*time.Millisecond, time.Hour))},
	{Name: "spool-size", Default: "256MiB", Usage: "drop the oldest profiles that wait for a receiver beyond this `SIZE`",
		set: into(func(c *Config) *int64 { return &c.Push.SpoolSize }, size)},

	{Name: "socket", Usage: "serve HTTP on the Unix socket at `PATH`, or none (default for root: /run/branchd/branchd.sock)", isPath: true, optional: true,
		set: into(func(c *Config) *string { return &c.Socket }, text)},
	{Name: "listen", Usage: "serve HTTP on this TCP `ADDRESS` too, such as 127.0.0.1:7472; needs a token", optional: true,
		set: into(func(c *Config) *string { return &c.Listen }, hostAndPort)},
	{Name: "token-file", Usage: "read the token for TCP callers from `FILE` (or set BRANCHD_TOKEN)", isPath: true, optional: true,
		set: into(func(c *Config) *string { return &c.tokenFile }, optionalPath)},
	{Name: "tls-cert", Usage: "serve TCP over TLS, with the certificate in this PEM `FILE`", isPath: true, optional: true,
		set: into(func(c *Config) *string { return &c.TLSCert }, optionalPath)},
	{Name: "tls-key", Usage: "read that certificate's key from this PEM `FILE`", isPath: true, optional: true,
		set: into(func(c *Config) *string { return &c.TLSKey }, optionalPath)},
	{Name: "max-window", Default: "5m", Usage: "refuse a request for a profile of over this `LENGTH`",
		set: into(func(c *Config) *time.Duration { return &c.MaxWindow }, length(time.Second, time.Hour))},
	{Name: "max-requests", Default: "256", Usage: "serve at most `N` requests for profiles at once",
		set: into(func(c *Config) *int { return &c.MaxRequests }, whole(1, 100_000))},
}

// apply takes the values of a flag or a variable. An empty one is mostly a shell's or a
// template's variable that was not set, and to go on without it could select more, or guard less.
func (s Setting) apply(c *Config, values []string) error {
	for _, value := range values {
		if strings.TrimSpace(value) == "" {
			return s.emptyError()
		}
		if err := s.take(c, value); err != nil {
			return err
		}
	}
	return nil
}

func (s Setting) emptyError() error {
	if s.optional {
		return fmt.Errorf("%w; for none, write none", errEmpty)
	}
	return errEmpty
}

var errEmpty = errors.New("a value is empty: give one, or leave the setting out")

func (s Setting) turnsOff(value string) bool { return s.optional && meansOff(value) }

func (s Setting) take(c *Config, value string) error {
	if s.turnsOff(value) {
		value = off
	}
	return s.set(c, value)
}

// split gives the values in an environment variable: those of a list are parted by
// commas, but for the commas within a glob's braces.
func (s Setting) split(text string) (values []string) {
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case r == ',' && depth == 0 && s.list:
			values, start = append(values, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return append(values, strings.TrimSpace(text[start:]))
}

func into[T any](field func(*Config) *T, parse func(string) (T, error)) func(*Config, string) error {
	return func(c *Config, text string) (err error) {
		*field(c), err = parse(text)
		return err
	}
}

func appendTo[T any](list *[]T, text string, parse func(string) (T, error)) error {
	value, err := parse(text)
	*list = append(*list, value)
	return err
}
