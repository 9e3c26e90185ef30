package bugreport

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/test/reportfile"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestRedactPatterns(t *testing.T) {
	redact := RedactPatterns()
	for text, expected := range map[string]string{
		"-----BEGIN EC PRIVATE KEY-----\nMHcC\nAQ==\n-----END EC PRIVATE KEY-----\nnext": "WITHHELD\nnext",

		`key="-----BEGIN PRIVATE KEY-----\nMHcCAQ [cut]`: `key="WITHHELD[cut]`,
		"data: LS0tLS1CRUdJTiBFQyBQUklW==":               "data: WITHHELD",
		"AGE-SECRET-KEY-1QQPQ9 is bad":                   "WITHHELD is bad",
		"got eyJhbGciOiJFUzI1NiJ9.eyJzdWIi.c2ln":         "got WITHHELD",
		"id AKIAIOSFODNN7EXAMPLE":                        "id WITHHELD",
		"join abcdef.0123456789abcdef":                   "join abcdef.WITHHELD",
		"Authorization: Basic dXNlcjpwYXNz":              "Authorization: Basic WITHHELD",
		`Post "https://me:p@ss@hook.test": refused`:      `Post "https://WITHHELD@hook.test": refused`,
		`Post "https://hook.test/T01/xyz?timeout=1s"`:    `Post "https://hook.test/WITHHELD"`,
		`Get "https://10.0.0.1/api/v1/pods?sig=abc"`:     `Get "https://10.0.0.1/api/v1/pods?WITHHELD"`,
		`err="bad" password="two words" user="me"`:       `err="bad" password="WITHHELD" user="me"`,
		`--client-secret=hunter2 --next`:                 `--client-secret=WITHHELD --next`,
		`{"accessKey":"hunter2","name":"x"}`:             `{"accessKey":"WITHHELD","name":"x"}`,

		`URI="/api/v1/pods/db/exec?command=PGPASSWORD%3Dhunter2" auditID="1"`: `URI="/api/v1/pods/db/exec?WITHHELD" auditID="1"`,

		`err="uri=\"/api/v1/pods?a=1&b=hunter2\""`: `err="uri=\"/api/v1/pods?WITHHELD\""`,
		`Error - bad timeout: /?a=hunter2 next`:    `Error - bad timeout: /?WITHHELD next`,
		`Get "https://10.0.0.1/api?a=1&b=hunter2"`: `Get "https://10.0.0.1/api?WITHHELD"`,
	} {
		want.Equal(t, redact(text), expected)

		// The same text in a string of status.json.
		encoded, err := json.Marshal(text)
		want.NoError(t, err)
		var decoded string
		want.NoError(t, json.Unmarshal([]byte(redact(string(encoded))), &decoded))
		want.Equal(t, decoded, expected)
	}
	for _, harmless := range []string{
		`apiserver_request_total{resource="secrets",verb="GET"} 0.0123456789012345`, `"endpoint": "https://api.test:6443",`,
		`"location": "s3://backups/acme/scheduled.tar.gz.age"`, "k8s.io/apiserver/pkg/authentication/token/cache.(*cache).Get",
		"is /var/lib mounted? It is empty",
	} {
		want.Equal(t, redact(harmless), harmless)
	}
}

func TestSettingsAreWithheldUnlessTheyAreKnownToBeHarmless(t *testing.T) {
	settings := DescribeSettings(config.Pairs(
		"endpoint", "api.test", "apiserver-arg", "oidc-groups-claim=groups",
		"tuning", "false", "data-dir", "/srv/acme", "a-future-setting", `quo"ted-value`,
		"apiserver-arg", "max-requests-inflight=12345", "apiserver-arg", "enable-admission-plugins=AlwaysPullImages",
		"apiserver-arg", "--oidc-client-id=storage", "apiserver-arg", "oidc-groups-prefix=987654321",
		"apiserver-arg", "api-audiences=first-one,second-one", "kubelet-arg", "sync-frequency=5s", "kubelet-arg", "provider-id=a://b",
	), []string{"GOGC=50", "AWS_SECRET_ACCESS_KEY=from/the+env", "https_proxy=http://me:proxy-word@proxy.test", "HOME=/home/someone"})
	want.Equal(t, strings.Fields(settings.Text), strings.Fields(`
		--endpoint=api.test --apiserver-arg=oidc-groups-claim=groups --tuning=false --data-dir=WITHHELD --a-future-setting=WITHHELD
		--apiserver-arg=max-requests-inflight=12345 --apiserver-arg=enable-admission-plugins=AlwaysPullImages
		--apiserver-arg=oidc-client-id=WITHHELD --apiserver-arg=oidc-groups-prefix=WITHHELD --apiserver-arg=api-audiences=WITHHELD
		--kubelet-arg=sync-frequency=5s --kubelet-arg=provider-id=WITHHELD
		AWS_SECRET_ACCESS_KEY=WITHHELD GOGC=50 https_proxy=WITHHELD`))
	for text, expected := range map[string]string{
		`err="quo\"ted-value"`:               `err="WITHHELD"`,
		`["second-one" "first-one"]`:         `["WITHHELD" "WITHHELD"]`,
		"from%2Fthe%2Benv proxy-word":        "WITHHELD WITHHELD",
		"storageQuota storage_size storage.": "storageQuota storage_size WITHHELD.",
		"/srv/acme/etcd at api.test":         "/srv/acme/etcd at api.test",
	} {
		want.Equal(t, settings.Redact(text), expected)
	}
}

func TestAReportListsWhatIsMissingAndStaysInItsFolder(t *testing.T) {
	var report Report
	down := errors.New("it is down\nStart it")
	report.Add("a", nil, down)
	report.Add("b", nil, down)
	report.Add("c", nil, down)
	report.Add("b", []byte("from the disk"), nil)
	report.Add("b", []byte("later"), nil)
	report.Add("../../outside", []byte("x"), nil)
	var file strings.Builder
	want.NoError(t, report.Write(&file, "nacelle-report-1", time.Now()))
	want.Equal(t, reportfile.Unpack(t, file.String()),
		reportfile.Files{"missing.txt": "a, c: it is down. Start it\n", "b": "from the disk", "outside": "x"})
}
