//go:build lab

// Package browser drives Debian's Chromium through its WebDriver server. Both run in a lab host, which has no route to the outside.
package browser

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const (
	driverURL   = "http://127.0.0.1:9515"
	waitTimeout = time.Minute
)

// These are WebDriver's characters for keys.
const (
	Tab    = "\ue004"
	Enter  = "\ue007"
	Escape = "\ue00c"
	End    = "\ue010"
	Up     = "\ue013"
	Down   = "\ue015"
)

// Browser is one window.
type Browser struct {
	t       *testing.T
	client  *http.Client
	session string
}

// Start starts a browser, which ends with its host.
func Start(t *testing.T, host *lab.Host) *Browser {
	t.Helper()
	host.Start("chromedriver", "--port=9515")
	b := &Browser{t: t, client: &http.Client{Transport: &http.Transport{DialContext: host.DialContext}, Timeout: waitTimeout}}
	lab.Eventually(t, waitTimeout, "chromedriver", func() error {
		_, err := b.try(http.MethodGet, "/status", nil)
		return err
	})
	// The lab's hosts run everything as root, for which Chromium has no sandbox.
	session := decode[struct{ SessionID string }](b, b.post("/session", `{"capabilities": {"alwaysMatch": {
		"goog:loggingPrefs": {"browser": "ALL"},
		"goog:chromeOptions": {"args": [
			"--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--disable-component-update", "--no-pings",
			"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
			"--disable-smooth-scrolling", "--hide-scrollbars", "--disable-lcd-text", "--font-render-hinting=none"
		]}
	}}}`))
	b.session = "/session/" + session.SessionID
	return b
}

// For returns the same window, reporting failures to the subtest t.
func (b *Browser) For(t *testing.T) *Browser { return &Browser{t, b.client, b.session} }

func (b *Browser) try(method, path string, body io.Reader) (json.RawMessage, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, driverURL+b.session+path, body)
	if err != nil {
		return nil, err
	}
	response, err := b.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct{ Value json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		return nil, cmp.Or(err, fmt.Errorf("%s: %.500s", path, answer.Value))
	}
	return answer.Value, nil
}

// post sends a command. Each %s in its JSON stands for one of texts, as a string.
func (b *Browser) post(path, format string, texts ...string) json.RawMessage {
	b.t.Helper()
	var quoted []any
	for _, text := range texts {
		encoded, err := json.Marshal(text)
		want.NoError(b.t, err)
		quoted = append(quoted, encoded)
	}
	value, err := b.try(http.MethodPost, path, bytes.NewReader(fmt.Appendf(nil, format, quoted...)))
	want.NoError(b.t, err)
	return value
}

func decode[T any](b *Browser, value json.RawMessage) (result T) {
	b.t.Helper()
	want.NoError(b.t, json.Unmarshal(value, &result))
	return result
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.post("/url", `{"url": %s}`, url)
}

// Eval returns the value of a JavaScript expression, as text. In it, $ finds an element by a selector, and $$ an array of them.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	const helpers = "const $ = s => document.querySelector(s), $$ = s => Array.from(document.querySelectorAll(s));"
	return decode[string](b, b.post("/execute/sync", `{"script": %s, "args": []}`, helpers+"return String("+expression+")"))
}

// Await waits until an expression has the value.
func (b *Browser) Await(expression, value string) {
	b.t.Helper()
	lab.Eventually(b.t, waitTimeout, expression, func() error {
		if got := b.Eval(expression); got != value {
			return fmt.Errorf("got %q, want %q", got, value)
		}
		return nil
	})
}

// Click clicks the first element that matches a selector, with the mouse.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	// The answer has one field, whose name is a constant of the protocol.
	for _, id := range decode[map[string]string](b, b.post("/element", `{"using": "css selector", "value": %s}`, selector)) {
		b.post("/element/"+id+"/click", "{}")
	}
}

// Press presses one key for each character.
func (b *Browser) Press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		b.post("/actions", `{"actions": [{"type": "key", "id": "keyboard", "actions": [
			{"type": "keyDown", "value": %[1]s}, {"type": "keyUp", "value": %[1]s}
		]}]}`, string(key))
	}
}

// Emulate sets the size of the window, and the colour scheme that the user prefers: light or dark.
func (b *Browser) Emulate(width, height int, scheme string) {
	b.t.Helper()
	b.post("/goog/cdp/execute", fmt.Sprintf(`{"cmd": "Emulation.setDeviceMetricsOverride",
		"params": {"width": %d, "height": %d, "deviceScaleFactor": 1, "mobile": false}}`, width, height))
	b.post("/goog/cdp/execute",
		`{"cmd": "Emulation.setEmulatedMedia", "params": {"features": [{"name": "prefers-color-scheme", "value": %s}]}}`, scheme)
}

// Screenshot returns what the window shows, as a PNG.
func (b *Browser) Screenshot() []byte {
	b.t.Helper()
	value, err := b.try(http.MethodGet, "/screenshot", nil)
	want.NoError(b.t, err)
	return decode[[]byte](b, value)
}

// Console returns the lines that the console has got since the last call. They include errors of scripts, requests that failed,
// and whatever the Content-Security-Policy refused.
func (b *Browser) Console() (lines []string) {
	b.t.Helper()
	for _, entry := range decode[[]struct{ Message string }](b, b.post("/se/log", `{"type": "browser"}`)) {
		lines = append(lines, entry.Message)
	}
	return lines
}
