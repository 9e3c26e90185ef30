// Package reportfile unpacks the file that `nacelle report` writes, and searches it.
package reportfile

import (
	"archive/tar"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// Files maps the names in a report's folder to their content. Profiles are decompressed.
type Files map[string]string

// Unpack reads a report, and requires that all its files are private and in one folder.
func Unpack(t *testing.T, report string) Files {
	t.Helper()
	files := Files{}
	for archive := tar.NewReader(strings.NewReader(gunzip(t, report))); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		want.NoError(t, err)
		data, err := io.ReadAll(archive)
		want.NoError(t, err)
		folder, name, _ := strings.Cut(header.Name, "/")
		if !strings.HasPrefix(folder, "nacelle-report-") || header.Mode != 0o600 {
			t.Errorf("the report has %s, with mode %o", header.Name, header.Mode)
		}
		files[name] = string(data)
		if strings.HasSuffix(name, ".pprof") {
			files[name] = gunzip(t, string(data))
		}
	}
}

func gunzip(t *testing.T, compressed string) string {
	t.Helper()
	reader, err := gzip.NewReader(strings.NewReader(compressed))
	want.NoError(t, err)
	data, err := io.ReadAll(reader)
	want.NoError(t, err)
	return string(data)
}

// Names returns the sorted names of the files.
func (f Files) Names() []string { return slices.Sorted(maps.Keys(f)) }

// WantText requires that a file exists, and has each of parts.
func (f Files) WantText(t *testing.T, name string, parts ...string) {
	t.Helper()
	text, found := f[name]
	if !found {
		t.Errorf("the report has no %s, only %v; missing.txt says:\n%s", name, f.Names(), f["missing.txt"])
		return
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %s, which ends:\n%q", part, name, text[max(0, len(text)-3000):])
		}
	}
}

// WantNone requires that no file has any of the secrets, in any form in which a program might print one.
func (f Files) WantNone(t *testing.T, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if len(secret) < 8 {
			t.Fatalf("%q is too short to search for", secret)
		}
		data := []byte(secret)
		for _, form := range []string{
			secret, url.QueryEscape(secret), base64.RawStdEncoding.EncodeToString(data), hex.EncodeToString(data),
			strings.Trim(fmt.Sprintf("%d", data), "[]"),
		} {
			for name, text := range f {
				if at := strings.Index(text, form); at >= 0 {
					t.Errorf("%s holds %q: %q", name, secret, text[max(0, at-200):min(len(text), at+200)])
				}
			}
		}
	}
}
