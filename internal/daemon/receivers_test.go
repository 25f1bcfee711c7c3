package daemon

import (
	"net/url"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/daemon/config"
)

func TestWrongCertificatesAreNamedAndNotShown(t *testing.T) {
	const notPEM = "daemon.go"
	for _, c := range []struct{ ca, cert, key, want string }{
		{"absent", "", "", "CA: open absent"},
		{notPEM, "", "", "CA: daemon.go holds no certificate"},
		{"", notPEM, notPEM, "CERT and KEY: "},
		{"", notPEM, "-----BEGIN PRIVATE KEY-----\nhunter2", "KEY holds PEM itself"},
	} {
		_, err := newOTLP(config.OTLP{
			URL: &url.URL{}, CA: config.Variant{Name: "CA", Value: c.ca}, Cert: config.Variant{Name: "CERT", Value: c.cert}, Key: config.Variant{Name: "KEY", Value: c.key},
		})
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
