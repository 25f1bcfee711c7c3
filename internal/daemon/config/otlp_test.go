package config

import (
	"fmt"
	"strings"
	"testing"
)

// loadOTLP takes variables as in "HEADERS=a=1", and gives a name that does not begin with OTEL the exporter's prefix.
func loadOTLP(t *testing.T, file string, variables ...string) (*Config, error) {
	env := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, "OTEL_") {
			name = allSignals + name
		}
		env[name] = value
	}
	return load(t, file, env, nil)
}

func TestVariablesAloneSendNothing(t *testing.T) {
	for file, warnings := range map[string]int{"": 1, "otlp-url: none": 0} {
		c, err := loadOTLP(t, file, "ENDPOINT=http://a", "PROFILES_ENDPOINT=http://b", "PROTOCOL=grpc", "HEADERS=wrong", "OTEL_RESOURCE_ATTRIBUTES=wrong")
		if err != nil || c.OTLP.URL != nil || c.OutputDir != "/state/profiles" || len(c.Warnings) != warnings {
			t.Errorf("%q: got %+v, %v", file, c, err)
		}
	}
}

func TestOTLPSettings(t *testing.T) {
	for _, c := range []struct {
		url       string
		variables []string
		want      string // the URL, headers, timeout, gzip, certificates and the number of warnings
	}{
		{"http://a:4318", nil, "http://a:4318/v1development/profiles map[] 30s true  0"},
		{"https://a/otlp/", []string{"HEADERS=k=1", "TIMEOUT=", "PROTOCOL=http/protobuf"}, "https://a/otlp/v1development/profiles map[K:[1]] 30s true  0"},
		{"http://a/v1development/profiles", []string{"TIMEOUT=0", "COMPRESSION=None"}, "http://a/v1development/profiles map[] 1h0m0s false  0"},
		{"env", []string{"ENDPOINT=http://a/base/", "HEADERS= k = Basic%20a+b== ,j=%2C,"}, "http://a/base/v1development/profiles map[J:[,] K:[Basic a+b==]] 30s true  0"},
		{"env", []string{"ENDPOINT=http://a", "PROFILES_ENDPOINT=http://b/in", "HEADERS=k=1", "CERTIFICATE=ca"}, "http://b/in map[K:[1]] 30s true ca 0"},
		{"env", []string{"ENDPOINT=http://a:4317"}, "http://a:4317/v1development/profiles map[] 30s true  1"},
		{"http://a", []string{"HEADERS=k=1", "PROFILES_HEADERS=j=2", "TIMEOUT=1", "PROFILES_TIMEOUT=2500", "PROTOCOL=grpc", "PROFILES_PROTOCOL=http/protobuf"},
			"http://a/v1development/profiles map[J:[2]] 2.5s true  0"},

		// Credentials for one endpoint do not go to another.
		{"https://a", []string{"ENDPOINT=https://A:443/x", "HEADERS=k=1"}, "https://a/v1development/profiles map[K:[1]] 30s true  0"},
		{"https://a", []string{"ENDPOINT=https://b", "HEADERS=k=1", "CERTIFICATE=ca", "PROTOCOL=grpc"}, "https://a/v1development/profiles map[] 30s true  1"},
		{"http://a", []string{"ENDPOINT=https://a", "HEADERS=k=1"}, "http://a/v1development/profiles map[] 30s true  1"},
		{"http://a", []string{"ENDPOINT=b:4317", "HEADERS=k=1", "PROFILES_HEADERS=j=2"}, "http://a/v1development/profiles map[J:[2]] 30s true  1"},
		{"http://a", []string{"PROFILES_ENDPOINT=http://b", "HEADERS=k=1", "PROFILES_HEADERS=j=2"}, "http://a/v1development/profiles map[] 30s true  2"},
	} {
		loaded, err := loadOTLP(t, "otlp-url: "+c.url, c.variables...)
		if err != nil {
			t.Errorf("%s %q: %v", c.url, c.variables, err)
			continue
		}
		o := loaded.OTLP
		if got := fmt.Sprintf("%v %v %v %v %s %d", o.URL, o.Headers, o.Timeout, o.Gzip, o.CA.Value, len(loaded.Warnings)); got != c.want || loaded.OutputDir != "" {
			t.Errorf("%s %q:\ngot  %s\nwant %s", c.url, c.variables, got, c.want)
		}
	}
}

func TestOTLPResource(t *testing.T) {
	const attributes = "OTEL_RESOURCE_ATTRIBUTES=city=Z%C3%BCrich,host.name=h,service.name=a,k8s.node.name=n,k8s.pod.uid=1,container.id=2,process.pid=3,service.instance.id=4"
	for file, want := range map[string]string{
		"":           "map[city:Zürich host.name:h k8s.node.name:n service.name:b]",
		"host: mine": "map[city:Zürich k8s.node.name:n service.name:b]",
	} {
		c, err := loadOTLP(t, "otlp-url: http://a\n"+file, attributes, "OTEL_SERVICE_NAME=b")
		if err != nil || fmt.Sprint(c.OTLP.Resource) != want || len(c.Warnings) != 1 {
			t.Errorf("%q: got %+v, %v", file, c, err)
		}
	}
}

func TestOTLPRefusalsShowNoSecret(t *testing.T) {
	for _, c := range []struct{ file, variable, want string }{
		{"otlp-url: u:secret@a:4318", "", "it is not a URL such as http://collector:4318, nor env"},
		{"otlp-url: env", "ENDPOINT=", "neither OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT nor"},
		{"otlp-url: env", "ENDPOINT=u:secret@a:4318", "OTEL_EXPORTER_OTLP_ENDPOINT is not a URL"},
		{"otlp-url: http://a\nscrape-only: true", "", "keeps no profiles"},
		{"", "PROTOCOL=grpc", `OTEL_EXPORTER_OTLP_PROTOCOL is "grpc", and branchd sends only http/protobuf`},
		{"", "PROFILES_PROTOCOL=http/json", "sends only http/protobuf"},
		{"", "COMPRESSION=zstd", "to gzip or none"},
		{"", "TIMEOUT=10s", "give whole milliseconds"},
		{"", "CLIENT_KEY=key", "belong together"},
		{"", "HEADERS=a=1,Bearer secret", "OTEL_EXPORTER_OTLP_HEADERS: entry 2 is not NAME=VALUE"},
		{"", "HEADERS=Authorization: Basic secret==", "entry 1"},
		{"", "HEADERS=a=secret%0Ab", "entry 1"},
		{"", "HEADERS=a=secret%", "entry 1"},
		{"", "OTEL_RESOURCE_ATTRIBUTES=a=%ff", "OTEL_RESOURCE_ATTRIBUTES: entry 1"},
	} {
		if c.file == "" {
			c.file = "otlp-url: http://a"
		}
		if _, err := loadOTLP(t, c.file, c.variable); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(strings.ReplaceAll(err.Error(), t.Name(), ""), "secret") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
