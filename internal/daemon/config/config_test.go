package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

func load(t *testing.T, file string, environment map[string]string, flags Flags) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "b.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	given := Flags{"config": {path}, "state-dir": {"/state"}}
	for name, values := range flags {
		given[name] = values
	}
	return Load(given, func(name string) (string, bool) {
		value, set := environment[name]
		return value, set
	})
}

func TestVersion1(t *testing.T) {
	c, err := Load(Flags{"config": {"testdata/version1.yaml"}}, func(string) (string, bool) { return "", false })
	if err != nil {
		t.Fatal(err)
	}
	got := []any{c.Window, c.Frequency, c.MaxCPU, c.Burst, c.Host, c.Labels, c.OutputDir, c.OutputSize, c.OutputAge, c.Push.URL.Host, c.Push.Tenant, c.Push.SpoolSize, c.Socket, c.Rules}
	want := []any{15 * time.Second, 49, 0.025, 0.01, "node-7", map[string]string{"env": "prod"}, "testdata/profiles", int64(500e6), 30 * day, "127.0.0.1:4040", "shop", int64(64 << 20), "", []Rule{
		{Exes: []string{"/opt/shop/bin/*", "worker"}, Service: "shop", Labels: map[string]string{"city": "Zürich"}},
		{Cgroups: []string{"kubepods*"}, Prepared: true},
		{PIDs: []int{4242}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestDefaultsAreValidAndDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/daemon.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range Settings {
		if !strings.Contains(string(docs), "`"+s.Name+"`") || s.Default != "" && !strings.Contains(string(docs), "`"+s.Default+"`") {
			t.Errorf("docs/daemon.md lacks %s, or its default", s.Name)
		}
		if err := s.set(&Config{}, s.Default); err != nil && s.Default != "" {
			t.Errorf("%s: %v", s.Name, err)
		}
	}
	if c, err := load(t, "", nil, nil); err != nil || len(c.Rules) > 0 || c.OutputDir != "/state/profiles" || c.Listen != "" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestPrecedence(t *testing.T) {
	c, err := load(t, "window: 1s\nfrequency: 1\nmax-targets: 1\nlabels: {a: file, b: file, c: file}\ntargets: [{prepared: yes}]",
		map[string]string{"BRANCHD_FREQUENCY": "2", "BRANCHD_MAX_TARGETS": "2", "BRANCHD_LABEL": "b=env, c=env", "BRANCHD_EXE": "{a,b},c", "BRANCHD_PID": "1"},
		Flags{"max-targets": {"3"}, "label": {"c=flag"}, "pid": {"7"}})
	if err != nil {
		t.Fatal(err)
	}
	got := []any{c.Window, c.Frequency, c.MaxTargets, c.Labels, c.Rules}
	want := []any{time.Second, 2, 3, map[string]string{"a": "file", "b": "env", "c": "flag"}, []Rule{{PIDs: []int{7}, Exes: []string{"{a,b}", "c"}}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestSpellings(t *testing.T) {
	for _, file := range []string{
		"window: 90\noutput-size: 2Gi\ntargets: [{exe: a}]",
		"\ufeff---\r\nwindow: '1m 30s'\r\noutput-size: 2 GiB\r\ntargets:\r\n- exe: [a]\r\n---\r\n",
		`{"version": 1, "window": "1.5m", "output-size": 2147483648, "targets": [{"exe": "a", "prepared": false}], "push-url": null}`,
		"window: 90s\noutput-size: 2gib\nservice: &name\ntargets:\n- <<: {exe: a}",
	} {
		c, err := load(t, file, nil, nil)
		if err != nil || c.Window != 90*time.Second || c.OutputSize != 2<<30 || !reflect.DeepEqual(c.Rules, []Rule{{Exes: []string{"a"}}}) {
			t.Errorf("%q: got %+v, %v", file, c, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for file, want := range map[string]string{
		"window: 1s\nmax_cpu: 1%":               `b.yaml:2: unknown key "max_cpu": did you mean max-cpu?`,
		"token: secret":                         `did you mean token-file?`,
		"colour: red":                           `unknown key "colour": the keys here are version, targets`,
		"targets:\n- exe: a\n  exec: b":         `b.yaml:3: unknown key "exec": the keys here are service, labels, pid`,
		"exe: a":                                "belongs in a rule",
		"later: 1\nversion: 2":                  `b.yaml:2: the file has version "2"`,
		"window: 1s\nwindow: 2s":                `"window" already defined`,
		"window: 1s\n---\nwindow: 2s":           "a second document",
		"window: [1s]":                          "takes a single value",
		"window: 1w":                            `window: "1w" is not a time from 100ms to 30m`,
		"output-age: 1e300d":                    "is not a time",
		"max-cpu: 0.5":                          "with its sign",
		"max-cpu: NaN%":                         "is not a share",
		"spool-size: 256":                       "16KiB or more",
		"spool-size: 1,5GB":                     "is not a size",
		"targets: {exe: a}":                     "a list of rules",
		"targets: [{service: a}]":               "has no selector",
		"targets: [{prepared: false}]":          "has no selector",
		"targets: [{prepared: true, cgroup: }]": "cgroup has no value",
		"targets: [{prepared: true, exe: []}]":  "exe has no value",
		"targets: [{prepared: true, exe: [~]}]": "exe has no value",
		"targets: [{prepared: true, exe: ''}]":  "is not a name",
		"targets: [{exe: '[a'}]":                "is not a name",
		"targets:\n- exe: *-server":             "put a value that begins with * in quotes",
		"labels: {a-b: c}":                      "is not a label's name",
		"labels: {host: c}":                     "sets the label host itself",
		"push-url: pyroscope:4040":              "is not a URL",
		"listen: 7472":                          "is not an address",
		"listen: 127.0.0.1:7472":                "needs a token",
		"token-file: missing":                   "no such file",
		"token-file: b.yaml":                    "give the token alone",
		"burst: 1":                              "or write off",
		"output-dir: none":                      "would go nowhere",
		"token-file: /dev/zero":                 "is over 2 MiB",
		"tls-cert: a":                           "belong together",
		"no-counters: true\nburst: 1%":          "give one of them",
		"scrape-only: true\noutput-dir: /a":     "keeps no profiles",
		"- a":                                   "expected settings",
		"targets:\n\t- exe: a":                  "line 2 is indented with a tab",
		"window:\u00a01s\nhost: a":              "line 1 has a no-break space",
		"```yaml\nhost: a\n```":                 "line 1 is a Markdown fence",
		"&a {targets: [*a]}":                    "b.yaml",
	} {
		if _, err := load(t, file, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
	if _, err := load(t, "listen: :1", map[string]string{"BRANCHD_TOKEN": "short"}, nil); err == nil || strings.Contains(err.Error(), "short") {
		t.Errorf("a short token: %v", err)
	}
	if _, err := load(t, "", map[string]string{"BRANCHD_WINDOW": "soon"}, nil); err == nil || !strings.HasPrefix(err.Error(), "BRANCHD_WINDOW:") {
		t.Errorf("a wrong variable: %v", err)
	}
}

// inEachSource loads one setting from the file, from a variable and from a flag.
func inEachSource(t *testing.T, base, name, value string, see func(*Config, error)) {
	t.Helper()
	see(load(t, base+name+": "+value, nil, nil))
	see(load(t, base, map[string]string{Variable(name): value}, nil))
	see(load(t, base, nil, Flags{name: {value}}))
}

func TestOffIsTheSameEverywhere(t *testing.T) {
	const base = "scrape-only: true\n"
	want, err := load(t, base, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"burst", "output-dir", "push-url", "push-ca", "push-token-file", "socket", "listen", "token-file", "tls-cert", "tls-key"} {
		for _, word := range []string{"off", "Off", "none", "false", "no"} {
			inEachSource(t, base, name, word, func(c *Config, err error) {
				if err == nil && name == "socket" && c.Socket == "" {
					c.Socket = want.Socket
				}
				if err != nil || !reflect.DeepEqual(c, want) {
					t.Errorf("%s: %s: got %+v, %v", name, word, c, err)
				}
			})
		}
	}
	for value, want := range map[string]float64{"on": 0.01, "true": 0.01, "0": 0, "0%": 0, "2 %": 0.02} {
		inEachSource(t, "", "burst", value, func(c *Config, err error) {
			if err != nil || c.Burst != want {
				t.Errorf("burst: %s: got %+v, %v", value, c, err)
			}
		})
	}
	if c, err := load(t, "push-url: http://127.0.0.1:1\nburst: 2%", nil, Flags{"push-url": {"none"}, "burst": {"off"}}); err != nil || c.Push.URL != nil || c.Burst != 0 {
		t.Errorf("flags did not turn off what the file has: %+v, %v", c, err)
	}
}

func TestEmptyValuesAreRefused(t *testing.T) {
	refused := func(source string, env map[string]string, flags Flags) {
		t.Helper()
		_, err := Load(flags, func(name string) (string, bool) {
			value, set := env[name]
			return value, set
		})
		if err == nil || !strings.HasPrefix(err.Error(), source+": a value is empty") {
			t.Errorf("%v %v: got %v", env, flags, err)
		}
	}
	for _, s := range Settings {
		refused("--"+s.Name, nil, Flags{s.Name: {""}})
		for _, blank := range []string{"", " "} {
			refused(Variable(s.Name), map[string]string{Variable(s.Name): blank}, nil)
		}
	}
	for name, value := range map[string]string{"BRANCHD_EXE": "a,", "BRANCHD_CGROUP": ",", "BRANCHD_TOKEN": "", "BRANCHD_PUSH_TOKEN": "\n"} {
		refused(name, map[string]string{name: value}, Flags{"prepared": {"true"}})
	}
}

func TestMemoryFollowsTheSizeOfTheFile(t *testing.T) {
	merges := "targets:\n- &m0 {exe: a}\n"
	for i := range 30 {
		merges += fmt.Sprintf("- &m%d {<<: [*m%d, *m%[2]d]}\n", i+1, i)
	}
	for name, file := range map[string]string{
		"a list in many rules": "targets:\n- &r {exe: [" + strings.Repeat("a,", 2000) + "a]}\n" + strings.Repeat("- *r\n", 2000),
		"a long value":         "targets:\n- exe: [&v " + strings.Repeat("a", 8000) + strings.Repeat(", *v", 2000) + "]",
		"merges of merges":     merges,
		"a repeated key":       strings.Repeat("a:\n", 250),
		"many repeated keys":   strings.Repeat("a:\n", 3000),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := load(t, file, nil, nil)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; err == nil || len(err.Error()) > 300 || taken > uint64(1<<20+400*len(file)) {
			t.Errorf("%s: %d bytes took %d, and gave %.300v", name, len(file), taken, err)
		}
	}
	shared := "targets:\n- {exe: a, labels: &l {team: checkout, env: prod}}\n" + strings.Repeat("- {exe: b, labels: *l}\n", 500)
	if c, err := load(t, shared, nil, nil); err != nil || c.Rules[500].Labels["env"] != "prod" {
		t.Errorf("rules that share their labels: %v", err)
	}
}
