// Package config reads the daemon's settings from a YAML file, the environment and
// flags. One table names them for all three. It starts nothing and changes nothing.
package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A Config is a checked set of settings. It is never changed once loaded.
type Config struct {
	// A process is a target if any rule matches it. The first that does names it.
	Rules        []Rule
	ScanInterval time.Duration
	MaxTargets   int
	Host         string
	Labels       map[string]string

	Window     time.Duration
	Frequency  int
	NoCounters bool
	Exact      bool
	NoHardware bool
	NoChildren bool
	GoLabels   bool
	// Burst is a share of each target's CPU time, or 0. MaxCPU is a share of one core.
	Burst, MaxCPU float64

	StateDir string
	// OutputDir is empty if no files are to be written.
	OutputDir  string
	OutputSize int64
	OutputAge  time.Duration
	ScrapeOnly bool
	Push       Push
	OTLP       OTLP

	Socket, Listen  string
	Token           string
	TLSCert, TLSKey string
	MaxWindow       time.Duration
	MaxRequests     int

	// Warnings say what is valid, but may not do what was meant.
	Warnings []string

	// These hold single settings until finish has made the above of them.
	rule                     Rule
	tokenFile, pushTokenFile string
	otlpURL                  string
}

func (c *Config) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

func (c *Config) pushes() bool { return c.Push.URL != nil || c.OTLP.URL != nil }

// A Rule matches the processes that meet all of its selectors, each by any of its values.
type Rule struct {
	PIDs          []int
	Exes, Cgroups []string
	Prepared      bool

	Service string
	Labels  map[string]string
}

func (r Rule) selects() bool { return len(r.PIDs)+len(r.Exes)+len(r.Cgroups) > 0 || r.Prepared }

// Push says where profiles are sent. URL is nil if nowhere.
type Push struct {
	URL                 *url.URL
	Tenant, User, Token string
	CAFile              string
	Timeout             time.Duration
	SpoolSize           int64
}

// Flags are the values given on the command line, by the setting's name.
type Flags map[string][]string

// An Environment looks up a variable, as os.LookupEnv does.
type Environment func(name string) (value string, set bool)

func (env Environment) get(name string) string {
	value, _ := env(name)
	return value
}

// Variable is the name of a setting in the environment.
func Variable(setting string) string {
	return "BRANCHD_" + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// Load reads the settings. Flags override the environment, and that overrides the file.
func Load(flags Flags, env Environment) (*Config, error) {
	c := &Config{}
	for _, s := range Settings {
		if s.Default != "" {
			_ = s.set(c, s.Default) // a test holds that defaults are valid
		}
	}
	path := strings.TrimSpace(env.get(Variable("config")))
	if given := flags["config"]; len(given) > 0 {
		path = given[len(given)-1]
	}
	if path != "" {
		if err := c.readFile(path); err != nil {
			return nil, err
		}
	}
	for _, s := range Settings {
		values, source := flags[s.Name], "--"+s.Name
		if text, set := env(Variable(s.Name)); set && (len(values) == 0 || s.Name == "label") {
			if err := s.apply(c, s.split(text)); err != nil {
				return nil, fmt.Errorf("%s: %w", Variable(s.Name), err)
			}
		}
		if err := s.apply(c, values); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
	if err := c.finish(env); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) finish(env Environment) (err error) {
	if c.rule.selects() {
		c.Rules = []Rule{c.rule}
	} else {
		for i := range c.Rules {
			if c.Rules[i].Service == "" {
				c.Rules[i].Service = c.rule.Service
			}
		}
	}
	if err := c.finishOTLP(env); err != nil {
		return err
	}
	if c.Host == "" {
		if c.Host, err = os.Hostname(); err != nil {
			return fmt.Errorf("cannot find this host's name (%w): give it with --host", err)
		}
	}
	if c.Token, err = secret("token", c.tokenFile, env); err != nil {
		return err
	}
	if c.Push.Token, err = secret("push-token", c.pushTokenFile, env); err != nil {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	return c.choosePaths(env)
}

func (c *Config) check() error {
	const shortestToken = 16
	switch {
	case c.Listen != "" && c.Token == "":
		return errors.New("--listen needs a token, on loopback too, since TCP does not say who is calling: give --token-file, or set BRANCHD_TOKEN")
	case c.Listen != "" && len(c.Token) < shortestToken:
		return fmt.Errorf("the token has under %d characters, and could be guessed: make one with `openssl rand -hex 16`", shortestToken)
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key belong together: give both")
	case c.TLSCert != "" && c.Listen == "":
		return errors.New("--tls-cert is for TCP: give --listen too")
	case c.NoCounters && c.Burst > 0:
		return errors.New("--burst switches counters, and --no-counters forbids that: give one of them")
	case c.NoCounters && c.Exact:
		return errors.New("--exact switches counters, and --no-counters forbids that: give one of them")
	case c.ScrapeOnly && (c.pushes() || c.OutputDir != "" && c.OutputDir != off):
		return errors.New("--scrape-only keeps no profiles: leave out either it, or --push-url, --otlp-url and --output-dir")
	case c.OutputDir == off && !c.pushes() && !c.ScrapeOnly:
		return errors.New("with no --output-dir, profiles would go nowhere: give a folder, --push-url, --otlp-url or --scrape-only")
	}
	for _, rule := range append([]Rule{{}}, c.Rules...) {
		if n := len(c.Labels) + len(rule.Labels); n > maxLabels {
			return fmt.Errorf("%d labels would pass Pyroscope's limit, with branchd's own: give at most %d", n, maxLabels)
		}
	}
	return nil
}

// secret reads a token from its file or else from the environment. No flag holds one, as `ps` shows those.
func secret(name, file string, env Environment) (string, error) {
	text, set := env(Variable(name))
	if set && file == "" && strings.TrimSpace(text) == "" {
		return "", fmt.Errorf("%s: %w", Variable(name), errEmpty)
	}
	if file != "" {
		data, err := ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("--%s-file: %w", name, err)
		}
		if text = strings.TrimPrefix(string(data), "\ufeff"); strings.TrimSpace(text) == "" {
			return "", fmt.Errorf("--%s-file: %s is empty: put the token in it", name, file)
		}
	}
	text = strings.TrimSpace(text)
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("the %s holds spaces, several lines or characters outside ASCII: give the token alone", strings.ReplaceAll(name, "-", " "))
	}
	return text, nil
}

func (c *Config) choosePaths(env Environment) error {
	root := os.Geteuid() == 0
	switch {
	case c.StateDir != "":
	case root:
		c.StateDir = "/var/lib/branchd"
	case env.get("XDG_STATE_HOME") != "":
		c.StateDir = filepath.Join(env.get("XDG_STATE_HOME"), "branchd")
	case env.get("HOME") != "":
		c.StateDir = filepath.Join(env.get("HOME"), ".local/state/branchd")
	default:
		return errors.New("HOME is not set, so there is no folder for the daemon's state: give --state-dir")
	}
	switch {
	case c.Socket == off:
		c.Socket = ""
	case c.Socket != "":
	case root:
		c.Socket = "/run/branchd/branchd.sock"
	case env.get("XDG_RUNTIME_DIR") != "":
		c.Socket = filepath.Join(env.get("XDG_RUNTIME_DIR"), "branchd.sock")
	default:
		c.Socket = filepath.Join(c.StateDir, "branchd.sock")
	}
	if c.OutputDir == off {
		c.OutputDir = ""
	} else if c.OutputDir == "" && !c.pushes() && !c.ScrapeOnly {
		c.OutputDir = filepath.Join(c.StateDir, "profiles")
	}
	return nil
}
