package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	otlpRoute = "/v1development/profiles"
	// A variable with the second prefix overrides its like with the first.
	allSignals, profilesOnly = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_PROFILES_"
	// fromEnvironment is the value of otlp-url that leaves the address to those variables.
	fromEnvironment = "env"
)

// OTLP says where profiles are sent in that protocol. URL is nil if nowhere, and else has its route.
type OTLP struct {
	URL           *url.URL
	Headers       http.Header
	Timeout       time.Duration
	Gzip          bool
	CA, Cert, Key Variant
	Resource      map[string]string
}

// A Variant is the value of one of OpenTelemetry's variables, and the name of the form that gave it.
type Variant struct{ Name, Value string }

// otelEnvironment reads the forms that apply, the strongest first. As OpenTelemetry has it, an empty variable is not set.
type otelEnvironment struct {
	Environment
	prefixes []string
}

func (e otelEnvironment) find(suffix string) Variant {
	for _, prefix := range e.prefixes {
		if value := strings.TrimSpace(e.get(prefix + suffix)); value != "" {
			return Variant{prefix + suffix, value}
		}
	}
	return Variant{}
}

func otlpAddress(s string) (string, error) {
	if _, err := webAddress(s); err != nil && s != fromEnvironment {
		return "", errors.New("it is not a URL such as http://collector:4318, nor env") // unquoted, as it may hold a password
	}
	return s, nil
}

// finishOTLP reads no variable unless otlp-url is given. Platforms set them for all programs alike, and for other signals.
func (c *Config) finishOTLP(environment Environment) (err error) {
	env := otelEnvironment{environment, []string{profilesOnly, allSignals}}
	switch endpoint := env.find("ENDPOINT"); {
	case c.otlpURL == "" || c.otlpURL == off:
		if c.otlpURL == "" && endpoint.Value != "" {
			c.warn("%s alone sends no profiles: give --otlp-url env to send them there, or --otlp-url none", endpoint.Name)
		}
		return nil
	case c.otlpURL != fromEnvironment:
		c.OTLP.URL, _ = webAddress(c.otlpURL) // it was checked when it was set
		c.OTLP.URL.Path = strings.TrimSuffix(strings.TrimRight(c.OTLP.URL.Path, "/"), otlpRoute) + otlpRoute
		env.prefixes = c.formsFor(c.OTLP.URL, env)
	case endpoint.Value == "":
		return fmt.Errorf("--otlp-url is env, but neither %sENDPOINT nor %sENDPOINT is set: set one, or give the URL itself", profilesOnly, allSignals)
	default:
		if c.OTLP.URL, _ = webAddress(endpoint.Value); c.OTLP.URL == nil {
			return fmt.Errorf("%s is not a URL such as http://collector:4318", endpoint.Name)
		}
		if endpoint.Name == allSignals+"ENDPOINT" {
			c.OTLP.URL.Path = strings.TrimRight(c.OTLP.URL.Path, "/") + otlpRoute
		}
	}
	if c.OTLP.URL.Port() == "4317" {
		c.warn("port 4317 is usually for OTLP over gRPC, and branchd sends HTTP: use port 4318")
	}
	if err := c.OTLP.readTransport(env, c.Push.Timeout); err != nil {
		return err
	}
	return c.readResource(environment)
}

// formsFor leaves out the variables that go with another endpoint, whose credentials must not reach this one.
func (c *Config) formsFor(address *url.URL, env otelEnvironment) (prefixes []string) {
	isOther := func(endpoint Variant) bool {
		other, _ := webAddress(endpoint.Value)
		return endpoint.Value != "" && (other == nil || origin(other) != origin(address))
	}
	for _, prefix := range env.prefixes {
		// The general form goes with the endpoint for profiles, if it has none of its own.
		owners := []string{prefix, profilesOnly}
		if endpoint := (otelEnvironment{env.Environment, owners}).find("ENDPOINT"); isOther(endpoint) {
			c.warn("%s is not the address of --otlp-url, so the variables %s* are ignored", endpoint.Name, prefix)
		} else {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func origin(u *url.URL) [3]string {
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])}
}

func (o *OTLP) readTransport(env otelEnvironment, timeout time.Duration) (err error) {
	if v := env.find("PROTOCOL"); v.Value != "" && !strings.EqualFold(v.Value, "http/protobuf") {
		return fmt.Errorf("%s is %.40q, and branchd sends only http/protobuf: set %sPROTOCOL to that, and use the receiver's port for HTTP, usually 4318", v.Name, v.Value, profilesOnly)
	}
	compression := env.find("COMPRESSION")
	if o.Gzip = !strings.EqualFold(compression.Value, "none"); o.Gzip && !strings.EqualFold(cmp.Or(compression.Value, "gzip"), "gzip") {
		return fmt.Errorf("%s is %.40q: set %sCOMPRESSION to gzip or none", compression.Name, compression.Value, profilesOnly)
	}
	o.Timeout = timeout
	if v := env.find("TIMEOUT"); v.Value != "" {
		milliseconds, err := strconv.ParseUint(v.Value, 10, 32)
		if err != nil {
			return fmt.Errorf("%s is %.40q: give whole milliseconds, such as 10000", v.Name, v.Value)
		}
		o.Timeout = cmp.Or(time.Duration(milliseconds)*time.Millisecond, time.Hour) // 0 asks for no limit, but one lost answer must not end all pushes
	}
	o.CA, o.Cert, o.Key = env.find("CERTIFICATE"), env.find("CLIENT_CERTIFICATE"), env.find("CLIENT_KEY")
	if (o.Cert.Value == "") != (o.Key.Value == "") {
		return fmt.Errorf("%[1]sCLIENT_CERTIFICATE and %[1]sCLIENT_KEY belong together: set both", allSignals)
	}
	o.Headers, err = readHeaders(env.find("HEADERS"))
	return err
}

func readHeaders(v Variant) (http.Header, error) {
	all, err := pairs(v, func(name string) bool {
		return !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) })
	})
	headers := http.Header{}
	for name, value := range all {
		headers.Set(name, value)
	}
	return headers, err
}

// pairs reads a list such as a=1,b=two%20words. Its errors quote nothing of it, as any part may be a secret.
func pairs(v Variant, validName func(string) bool) (map[string]string, error) {
	all := map[string]string{}
	for i, entry := range strings.Split(v.Value, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, value, found := strings.Cut(entry, "=")
		name, nameErr := url.PathUnescape(strings.TrimSpace(name))
		value, valueErr := url.PathUnescape(strings.TrimSpace(value))
		both := name + value
		if !found || nameErr != nil || valueErr != nil || name == "" || !validName(name) || !utf8.ValidString(name) || !utf8.ValidString(value) || strings.ContainsFunc(both, unicode.IsControl) {
			return nil, fmt.Errorf("%s: entry %d is not NAME=VALUE on one line: part entries with commas, and in a value write %%2C for a comma and %%25 for %%", v.Name, i+1)
		}
		all[name] = value
	}
	return all, nil
}

// readResource comes before the host has its default.
func (c *Config) readResource(env Environment) error {
	const variable = "OTEL_RESOURCE_ATTRIBUTES"
	all, err := pairs(Variant{variable, env.get(variable)}, func(string) bool { return true })
	if err != nil {
		return err
	}
	if name := strings.TrimSpace(env.get("OTEL_SERVICE_NAME")); name != "" {
		if all["service.name"], err = labelValue(name); err != nil {
			return fmt.Errorf("OTEL_SERVICE_NAME: %w", err)
		}
	}
	if c.Host != "" {
		delete(all, "host.name")
	}
	var ignored []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if namesOneProcess(key) {
			delete(all, key)
			ignored = append(ignored, key)
		}
	}
	if len(ignored) > 0 {
		c.warn("of %s, what would describe the daemon and not its targets is ignored: %s", variable, strings.Join(ignored, ", "))
	}
	c.OTLP.Resource = all
	return nil
}

// namesOneProcess holds for the attributes that a platform sets to tell the daemon of its own pod.
func namesOneProcess(key string) bool {
	group, rest, dotted := strings.Cut(key, ".")
	if group == "k8s" {
		return dotted && !strings.HasPrefix(rest, "node.") && !strings.HasPrefix(rest, "cluster.")
	}
	return dotted && (group == "process" || group == "container") || key == "service.instance.id"
}
