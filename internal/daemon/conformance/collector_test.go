package conformance

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/pdata/pprofile/pprofileotlp"
	otelreceiver "go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
)

// collectorHost is on loopback, but apart from where other programs could take the port during an outage.
const collectorHost = "127.43.18.1"

// A collector is the real OTLP receiver, set up as deploy/otel has it, with mutual TLS added.
type collector struct {
	t *testing.T
	// pem is a file with the one certificate of both sides, and its key.
	address, pem string
	running      component.Component

	mu sync.Mutex
	// busy is how many pushes the rest of the pipeline is still to turn away.
	busy     int
	received []pprofile.Profiles
}

func newCollector(t *testing.T) *collector {
	listener := must(net.Listen("tcp", collectorHost+":0"))
	defer listener.Close()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(collectorHost)}}
	c := &collector{t: t, address: listener.Addr().String(), pem: filepath.Join(t.TempDir(), "both.pem")}
	must(0, os.WriteFile(c.pem, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}),
	), 0o600))
	t.Cleanup(c.stop)
	return c
}

func (*collector) GetExtensions() map[component.ID]component.Component { return nil }

func (c *collector) start() {
	shipped := must(must(confmap.NewRetrievedFromYAML(must(os.ReadFile("../../../deploy/otel/collector.yaml")))).AsConf())
	settings := must(shipped.Sub("receivers::otlp"))
	if endpoint := settings.Get("protocols::http::endpoint"); endpoint != "127.0.0.1:4318" {
		c.t.Fatalf("the shipped collector listens for HTTP on %v", endpoint)
	}
	must(0, settings.Merge(confmap.NewFromStringMap(map[string]any{"protocols::http": map[string]any{
		"endpoint": c.address, "include_metadata": true, "tls": map[string]any{"cert_file": c.pem, "key_file": c.pem, "client_ca_file": c.pem},
	}})))
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	must(0, settings.Unmarshal(config))
	must(0, confmap.Validate(config))
	c.running = must(factory.CreateProfiles(context.Background(), otelreceiver.Settings{
		ID: component.NewID(factory.Type()),
		TelemetrySettings: component.TelemetrySettings{
			Logger: zap.NewNop(), MeterProvider: metricnoop.NewMeterProvider(), TracerProvider: tracenoop.NewTracerProvider(), Resource: pcommon.NewResource(),
		},
	}, config, must(xconsumer.NewProfiles(c.consume))))
	must(0, c.running.Start(context.Background(), c))
}

func (c *collector) stop() {
	if c.running != nil {
		must(0, c.running.Shutdown(context.Background()))
		c.running = nil
	}
}

func (c *collector) consume(ctx context.Context, profiles pprofile.Profiles) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, want := range map[string]string{"Authorization": "Bearer a+b,c==", pprofileotlp.DevelopmentVersionHeader: pprofileotlp.DevelopmentVersion} {
		if got := client.FromContext(ctx).Metadata.Get(name); !slices.Equal(got, []string{want}) {
			c.t.Errorf("the header %s is %q, not %q", name, got, want)
		}
	}
	if c.busy > 0 {
		c.busy--
		return errors.New("the backend is away")
	}
	kept := pprofile.NewProfiles()
	profiles.CopyTo(kept)
	c.received = append(c.received, kept)
	return nil
}

func (c *collector) all() []pprofile.Profiles {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.received)
}
