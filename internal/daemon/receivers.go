package daemon

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"

	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/export/otlp"
	"github.com/branchd/branchd/internal/export/pyroscope"
	"github.com/branchd/branchd/internal/export/spool"
)

func newPyroscope(c config.Push) (spool.Receiver, error) {
	roots, err := readRoots("--push-ca", c.CAFile)
	if err != nil {
		return nil, err
	}
	return pyroscope.New(pyroscope.Options{URL: *c.URL, Tenant: c.Tenant, User: c.User, Token: c.Token, Roots: roots, Timeout: c.Timeout}), nil
}

func newOTLP(c config.OTLP) (spool.Receiver, error) {
	roots, err := readRoots(c.CA.Name, c.CA.Value)
	if err != nil {
		return nil, err
	}
	security := &tls.Config{RootCAs: roots}
	if c.Cert.Value != "" {
		certificate, err := readPEM(c.Cert.Name, c.Cert.Value)
		if err != nil {
			return nil, err
		}
		key, err := readPEM(c.Key.Name, c.Key.Value)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w: give a certificate and its key, in PEM form", c.Cert.Name, c.Key.Name, err)
		}
		security.Certificates = []tls.Certificate{pair}
	}
	return otlp.New(otlp.Options{URL: *c.URL, Headers: c.Headers, TLS: security, Timeout: c.Timeout, Gzip: c.Gzip, Resource: c.Resource}), nil
}

// readRoots gives nil, which stands for the system's, if there is no path.
func readRoots(setting, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := readPEM(setting, path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s: %s holds no certificate in PEM form", setting, path)
	}
	return roots, nil
}

func readPEM(setting, path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") { // an error that names the path would show the key
		return nil, fmt.Errorf("%s holds PEM itself: put that in a file, and give its path", setting)
	}
	pem, err := config.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	return pem, nil
}
