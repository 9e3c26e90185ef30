package snapshot

import (
	"net/url"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// checkRead requires a short error, or else a backup that is within its limits and can be written again.
func checkRead(t *testing.T, file []byte, keys Keys) {
	reader, extracted, err := readAll(file, keys)
	if err != nil {
		if strings.Count(err.Error(), "\n") > 1 {
			t.Errorf("the error has over two lines: %v", err)
		}
		return
	}
	want.Equal(t, int64(len(extracted)), reader.DatabaseSize)
	again, _ := written(t, Backup{Header: reader.Header, Database: strings.NewReader("")}, false)
	_, _, err = readAll(again, Keys{})
	want.NoError(t, err)
}

func FuzzFile(f *testing.F) {
	plain, _ := written(f, newBackup(f), false)
	encrypted, keys := written(f, newBackup(f), true)
	f.Add(plain)
	f.Add(encrypted)
	f.Add([]byte(ageMagic + "v1\n-> scrypt AAAAAAAAAAAAAAAAAAAAAA 30\nAAAA\n--- AAAA\n"))
	f.Fuzz(func(t *testing.T, file []byte) { checkRead(t, file, keys) })
}

// FuzzArchive gets past the compression's own checksum.
func FuzzArchive(f *testing.F) {
	plain, _ := written(f, newBackup(f), false)
	f.Add(expand(f, plain))
	f.Fuzz(func(t *testing.T, archive []byte) { checkRead(t, compress(archive), Keys{}) })
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"kind":"NacelleSnapshot","format":1,"takenAt":"2026-01-02T03:04:05Z","kubernetesVersion":"v1.37.2","identityID":"a"}`))
	f.Add([]byte(`{"kind":"NacelleSnapshot","format":2,"takenAt":{}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		manifest, err := parseManifest(data)
		if err == nil && (manifest.Format != format || manifest.TakenAt.IsZero() || strings.ContainsAny(manifest.KubernetesVersion+manifest.IdentityID, "\n\x1b")) {
			t.Errorf("accepted %+v", manifest)
		}
	})
}

func FuzzS3Addresses(f *testing.F) {
	for _, seed := range []string{"s3://bucket", "s3://bucket/a b/%20?x", "s3://key:secret@bucket/x", "https://[::1]:9000/", "s3.example.test"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := ParseS3URL(text); err == nil {
			want.Equal(t, strings.TrimSuffix(parsed.String(), "/"), strings.TrimSuffix(text, "/"))
		}
		if endpoint, err := parseS3Endpoint(text); err == nil {
			want.Equal(t, endpoint, url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host})
			want.Equal(t, strings.ContainsAny(endpoint.Host, "@/\n") || endpoint.Host == "", false)
		}
	})
}

func TestS3Addresses(t *testing.T) {
	const badURL, badEndpoint = "error: want s3://BUCKET/PATH", "error: no bucket and no credentials"
	want.Parses(t, ParseS3URL, map[string]string{
		"s3://bucket": "s3://bucket/", "s3://bucket/a b/%20": "s3://bucket/a b/%20",
		"bucket/x": badURL, "s3://": badURL, "s3://Bucket": badURL, "s3://key:secret@bucket": badURL, "s3://bucket//x": badURL, "s3://bucket/a\nb": badURL,
	})
	want.Parses(t, func(text string) (string, error) {
		endpoint, err := parseS3Endpoint(text)
		return endpoint.String(), err
	}, map[string]string{
		"s3.example.test": "https://s3.example.test", "http://[::1]:9000/": "http://[::1]:9000",
		"https://a:b@host": badEndpoint, "https://host/bucket": badEndpoint, "s3://bucket": badEndpoint,
	})
}
