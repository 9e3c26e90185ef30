//go:build lab

// Package fleetpage tests the page of `nacelle fleet --web` in Chromium, with 200 tenants.
//
// With NACELLE_TEST_UPDATE=1 it writes the screenshot in the guide. NACELLE_TEST_SCREENSHOTS names a folder for all the others.
package fleetpage

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/browser"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
	sample "github.com/nacelle-k8s/nacelle/test/samplefleet"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// These are expressions for the browser.
const (
	rowCount    = `$$("tr.row").length`
	rowNames    = `$$("tr.row .name b").map(b => b.textContent)`
	focusedID   = `document.activeElement.id`
	openRows    = `$$("tr.details").map(row => row.id)`
	banners     = `$$(".banner").filter(b => b.checkVisibility()).map(b => b.querySelector("strong").textContent)`
	linkState   = `$(".link").innerText`
	widerThanIt = `document.documentElement.scrollWidth > innerWidth`
)

// fixture is one lab host with a management cluster, the command and a browser.
type fixture struct {
	*browser.Browser
	t       *testing.T
	cluster *rig.Cluster
	fleet   *sample.Cluster
	planes  map[string]*api.NacelleControlPlane
	command *lab.Process
	address string
}

func newFixture(t *testing.T) *fixture {
	l := lab.New(t)
	host := l.Host("laptop")
	c := &rig.Cluster{API: &rig.API{T: t, Host: host, KubeconfigPath: rig.Kubeconfig}, Lab: l, Server: host, Binary: product.Binary(t)}
	host.AddHostsEntry(rig.EndpointName, host.IP)
	c.StartServer()
	f := &fixture{t: t, cluster: c, fleet: sample.Connect(t, c.Config)}
	f.fleet.Install(sample.Planes, sample.Rollouts)
	f.planes = f.fleet.Fill()

	config, err := clientcmd.Load(host.ReadFile(rig.Kubeconfig))
	want.NoError(t, err)
	config.Contexts["management"], config.CurrentContext = config.Contexts[config.CurrentContext], "management"
	text, err := clientcmd.Write(*config)
	want.NoError(t, err)
	host.WriteFile("/tmp/kubeconfig", text, 0o600)
	f.command = host.Start(c.Binary, "fleet", "-A", "--web", "--kubeconfig", "/tmp/kubeconfig")
	c.Eventually("the page's address", func() error {
		f.address = regexp.MustCompile(`http://\S+/`).FindString(f.command.Output())
		return rig.Contains(f.command.Output(), "/\n")
	})
	f.Browser = browser.Start(t, host)
	return f
}

func (f *fixture) expect(expression, value string) {
	f.t.Helper()
	if got := f.Eval(expression); got != value {
		f.t.Errorf("%s: got %q, want %q", expression, got, value)
	}
}

func (f *fixture) keepScreenshot(name string) {
	if dir := os.Getenv("NACELLE_TEST_SCREENSHOTS"); dir != "" {
		want.NoError(f.t, os.WriteFile(filepath.Join(dir, name+".png"), f.Screenshot(), 0o644))
	}
}

func TestFleetPage(t *testing.T) {
	shared := newFixture(t)
	// Later ones change the fleet, and the last one ends the command.
	for _, test := range []struct {
		name string
		run  func(*fixture)
	}{
		{"overview", testOverview}, {"mouse", testMouse}, {"keyboard", testKeyboard}, {"windows", testWindows},
		{"updates", testUpdates}, {"text", testText}, {"lost", testLost},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := *shared
			f.t, f.Browser = t, shared.For(t)
			f.Emulate(1280, 860, "light")
			f.Open(f.address)
			test.run(&f)
			want.Equal(t, f.Console(), nil)
		})
	}
}

func testOverview(f *fixture) {
	took, err := time.ParseDuration(f.Eval(`performance.getEntriesByType("navigation")[0].duration`) + "ms")
	want.NoError(f.t, err)
	f.t.Logf("the browser's first load of the page took %s", took.Round(time.Millisecond))
	if deadline := 20 * time.Second; took > deadline { // the aim is 2 s on a quiet machine
		f.t.Errorf("want at most %s", deadline)
	}
	const words = `.map(e => e.innerText.replace(/\s+/g, " ").trim())`
	f.expect(rowCount, "200")
	f.expect(rowNames+".slice(0, 3)", "video-us,search-eu,ledger-uk")
	f.expect(`$("#headline").textContent`, "9 of 200 control planes need attention")
	f.expect(`document.title`, "(9) management · Nacelle fleet")
	f.expect(`$$(".summary .chip")`+words, "2 Unhealthy,7 Warning,1 Paused,1 Stopped,189 Healthy")
	f.expect(`$$("#attention button").slice(3, 4)`+words, "Low headroom builds-us, metrics-eu 2")
	f.expect(`$$("[id='spread/Kubernetes'] button")`+words, "v1.37.3 153,v1.36.5 47")
	f.expect(`$$(".legend")`+words, "73 upgraded 1 skipped 3 in progress 43 pending,120 upgraded")
	f.expect(banners, "")
	f.expect(linkState, "Live")
	f.expect(`performance.getEntriesByType("resource").map(e => e.name).filter(name => !name.startsWith(location.href))`, "")

	if os.Getenv("NACELLE_TEST_UPDATE") != "" {
		writeForTheGuide(f.t, f.Screenshot())
	}
}

func testMouse(f *fixture) {
	f.Click("[id='only/Finding: Nodes not ready']")
	f.Await(rowNames, "search-eu,images-qa,orders-apac")
	f.expect(`$("#shown").textContent`, "3 of 200")
	f.Click("[id='sort/name']")
	f.Await(rowNames, "images-qa,orders-apac,search-eu")
	f.Click("[id='sort/name']")
	f.Await(rowNames, "search-eu,orders-apac,images-qa")
	f.expect(`$("[aria-sort=descending]").textContent`, "Name")

	f.Click("[id='plane/retail/search-eu'] .version")
	f.Await(`$$(".history .events li").length`, "7")
	f.expect(`$$(".node-list li").filter(li => li.innerText.includes("Not ready")).map(li => li.firstElementChild.textContent)`,
		"search-eu-worker-1,search-eu-worker-2")
	f.expect(`$$(".conditions .what b").map(b => b.textContent)`, "Healthy False")

	f.Open(f.Eval("location.href")) // the address holds all of that
	f.expect(rowNames, "search-eu,orders-apac,images-qa")
	f.expect(openRows, "details/plane/retail/search-eu")
	f.Click("#clear-only")
	f.Await(rowCount, "200")

	f.Click("[id='toggle/rollout/platform/production-1-37']")
	f.Await(`["ledger-apac Skipped", "CanariesPassed"].every(text => $("#rollouts").innerText.includes(text))`, "true")
	f.Click("[id='only/Rollout: platform/production-1-37']")
	f.Await(rowCount, "120")
}

func testKeyboard(f *fixture) {
	f.Press(browser.Tab + browser.Tab + browser.Enter)
	f.Await(rowNames, "video-us,search-eu")
	f.expect(focusedID, "only/State: Unhealthy")
	f.Press(browser.Escape)
	f.Await(rowCount, "200")

	f.Press("/team=risk tier=test")
	f.Await(rowNames, "risk-demo,risk-dev,risk-qa,risk-staging")
	f.Press(browser.Tab + " ")
	f.Await(`$("[aria-sort]").textContent`, "Name")
	f.Press(browser.Down + browser.Down + browser.Enter)
	f.Await(openRows, "details/plane/finance/risk-dev")
	f.expect(`document.activeElement.ariaExpanded`, "true")
	f.keepScreenshot("keyboard")
	f.Press(browser.Enter)
	f.Await(openRows, "")
	f.Press(browser.End)
	f.expect(focusedID, "toggle/plane/finance/risk-staging")
	f.Press(strings.Repeat(browser.Up, 4) + "zz")
	f.Await(`$("#empty")?.innerText`, "No control plane matches the filter. Press Esc to clear it.")
	f.Press(browser.Escape)
	f.Await(rowCount, "200")
	f.expect(`$("#filter").value`, "")
}

func testWindows(f *fixture) {
	f.Open(f.address + "?open=plane/retail/search-eu&open=rollout/platform/production-1-37")
	for _, window := range []struct {
		width              int
		scheme, background string
	}{{1360, "dark", "rgb(17, 20, 24)"}, {900, "light", "rgb(245, 246, 248)"}, {360, "light", "rgb(245, 246, 248)"}} {
		f.Emulate(window.width, 1500, window.scheme)
		f.Await(`getComputedStyle(document.body).backgroundColor`, window.background)
		f.expect(widerThanIt, "false")
		f.expect(`$$("tr.row .name b, tr.row .state").every(e => e.getBoundingClientRect().right <= innerWidth)`, "true")
		f.Eval(`scrollTo(0, 0)`)
		f.keepScreenshot(fmt.Sprint(window.scheme, "-", window.width))
		f.Eval(`$(".planes").scrollIntoView()`)
		f.keepScreenshot(fmt.Sprint(window.scheme, "-", window.width, "-table"))
	}
}

func testUpdates(f *fixture) {
	const row = "plane/finance/risk-br"
	const place = `document.getElementById("` + row + `").getBoundingClientRect().top`
	fail := func(name string) {
		sample.Set(f.planes[name], api.Available, metav1.ConditionFalse, api.ReasonUnreachable, "no answer")
		f.fleet.Report(f.planes[name])
		f.Await(rowNames+".slice(0, 5).includes('"+name+"')", "true")
	}
	f.Press("/production")
	f.Await(rowCount, "120")
	f.Click("[id='toggle/" + row + "']")
	f.Await(openRows, "details/"+row)
	f.Eval(`document.activeElement.scrollIntoView({block: "center"}), window.blurs = 0, addEventListener("focusout", () => blurs++)`)
	isInPlace := "Math.abs(" + place + " - " + f.Eval(place) + ") < 3"

	// A row from below moves to the top, the overview grows, and an Event arrives.
	f.planes["stock-us"].Status.Server.NextExpiry.Time = sample.Ago(0)
	sample.Set(f.planes["stock-us"], api.HooksReady, metav1.ConditionFalse, api.ReasonHookFailed, "the hook failed")
	f.fleet.Record(sample.Event(api.ControlPlaneKind, f.planes["risk-br"], 0, corev1.EventTypeNormal, "JustNow", ""))
	fail("stock-us")
	f.Await(`$(".history .events b").textContent`, "JustNow")
	f.expect(isInPlace, "true")
	f.expect(focusedID, "toggle/"+row)
	f.expect(`blurs`, "0")
	f.expect(`$("#filter").value + " " + `+rowCount, "production 120")

	// Without the focus, the rows in view stay where they are too.
	f.Eval(`document.activeElement.blur()`)
	fail("stock-uk")
	f.expect(isInPlace, "true")

	// The focused row itself moves to the top.
	f.Eval(`document.getElementById("toggle/` + row + `").focus(), blurs = 0`)
	fail("risk-br")
	f.expect(focusedID+" + blurs", "toggle/"+row+"0")
	f.expect(openRows, "details/"+row)
	f.expect(isInPlace, "true")

	f.fleet.Remove(f.planes["risk-br"])
	f.Await(focusedID, "planes-title")
}

func testText(f *fixture) {
	const markup = `"'><img src=x onerror="window.ran=1"><script>window.ran=1</script></td>{{.}}`
	text, shown := markup+"\u202e\x1b", markup+`\u202e\x1b`
	plane := sample.Hosted("media", "markup-with-a-name-that-is-as-long-as-one-can-be")
	status := &plane.Status
	sample.Set(plane, api.Healthy, metav1.ConditionFalse, "Unhealthy", text+strings.Repeat("W", 900))
	status.Version, status.Image, status.Endpoint = text, text, text
	status.Server.Version, status.Server.NextExpiry.Credential = text, text
	status.Server.Warnings, status.Server.Nodes.Versions[0].Version = []string{text}, text
	status.Server.Nodes.Items[0] = api.NodeStatus{Name: text, Version: text}
	tenant := api.RolloutTenant{Namespace: plane.Namespace, Name: plane.Name, Phase: api.TenantWentBack, Message: text}
	f.fleet.Add(plane, sample.Rollout("media", "markup", api.RolloutHalted, text, tenant))
	f.fleet.Record(sample.Event(api.ControlPlaneKind, plane, 0, corev1.EventTypeWarning, text, text))

	check := func() {
		f.t.Helper()
		f.Await(`$(".history .events .text")?.textContent`, shown)
		f.expect(`$(".node-list .text").textContent`, shown)
		f.expect(`[window.ran, $$("main img, main script").length]`, ",0")
		f.expect(widerThanIt, "false")
	}
	// It arrives first in an update, and then in a whole page.
	f.Await(`$$("[id='spread/Kubelets'] button").length`, "3")
	f.Click("[id='toggle/rollout/media/markup']")
	f.Await(`$$(".rollout .more").length`, "1")
	f.Click("[id='spread/Kubelets'] button:last-of-type")
	f.Await(rowNames, plane.Name)
	f.Click("tr.row")
	check()
	f.Open(f.Eval("location.href"))
	check()
	f.Emulate(1360, 1600, "light")
	f.keepScreenshot("text")
	f.Emulate(360, 900, "light")
	check()
}

func testLost(f *fixture) {
	rows := f.Eval(rowCount)
	f.Eval(`scrollTo(0, 700)`)
	f.cluster.StopServer()
	f.Await(banners, "The command has lost the cluster, and keeps trying.")
	f.expect(`$("#lost-cluster").getBoundingClientRect().top`, "0")
	f.expect(linkState, "Not updating")
	f.expect(rowCount, rows)
	f.keepScreenshot("lost-cluster")

	f.cluster.StartServer()
	f.Await(banners, "")
	f.fleet.Add(sample.Hosted("media", "newcomer"))
	f.Await(rowNames+".includes('newcomer')", "true")

	f.command.Signal(os.Interrupt)
	want.Equal(f.t, f.command.Wait(), 0)
	f.Await(banners, "This page has lost the nacelle fleet command.")
	f.Eval(`scrollTo(0, 0)`)
	f.keepScreenshot("lost-command")
	f.Open("about:blank")
	for _, line := range f.Console() {
		want.NoError(f.t, rig.Contains(line, "Failed to load resource"))
	}
}
