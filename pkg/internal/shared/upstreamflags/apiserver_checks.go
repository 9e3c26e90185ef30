package upstreamflags

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// CheckAuthorizers returns an error unless the API server's authorizers, by type, include Node and RBAC.
func CheckAuthorizers(types []string) error {
	if !slices.Contains(types, "Node") || !slices.Contains(types, "RBAC") {
		return errors.New("keep both Node and RBAC among the authorizers, as joining and node isolation depend on them")
	}
	return nil
}

// AuthorizersWarning returns a warning if the authorizers can lock out workers or allow every request, and ""
// otherwise. types lists the authorizers' types in the order in which they are asked.
func AuthorizersWarning(types []string) string {
	webhook := slices.Index(types, "Webhook")
	switch {
	case slices.Contains(types, "AlwaysAllow"):
		return "AlwaysAllow grants every permission to every client, and to anonymous ones if they are allowed"
	case webhook >= 0 && webhook < max(slices.Index(types, "Node"), slices.Index(types, "RBAC")):
		return "a webhook comes before Node or RBAC, " +
			"so it can lock out the controllers, the workers and the admin if it denies requests or is slow"
	}
	return ""
}

func checkAuthorizationModes(value string) error {
	modes := splitList(value)
	for i, mode := range modes {
		if !slices.Contains([]string{"Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"}, mode) {
			return fmt.Errorf("the mode %q is unknown", mode)
		}
		if slices.Index(modes, mode) != i {
			return fmt.Errorf("the mode %s is named twice", mode)
		}
	}
	return CheckAuthorizers(modes)
}

func warnOfAuthorizationModes(value string) string { return AuthorizersWarning(splitList(value)) }

func checkEnabledPlugins(value string) error {
	if slices.Contains(splitList(value), "AlwaysDeny") {
		return errors.New("with AlwaysDeny the server can't write its own objects, and never gets ready")
	}
	return nil
}

func checkDisabledPlugins(value string) error {
	if slices.Contains(splitList(value), "NodeRestriction") {
		return errors.New("node isolation depends on NodeRestriction")
	}
	return nil
}

func warnOfDisabledPlugins(value string) string {
	if slices.Contains(splitList(value), "ServiceAccount") {
		return "without the ServiceAccount plugin pods get no token, so CoreDNS can't read the API"
	}
	return ""
}

func warnOfFewRequests(value string) string {
	if limit := asNumber(value); limit > 0 && limit < 10 {
		return "with so few requests allowed at once, the controllers can use them all and block workers and the admin"
	}
	return ""
}

func checkWatchCacheSizes(value string) error {
	for _, item := range splitList(value) {
		resource, size, _ := strings.Cut(item, "#")
		number, err := strconv.Atoi(size)
		if resource == "" || err != nil || number < 0 {
			return errors.New("want RESOURCE[.GROUP]#SIZE, such as secrets#0")
		}
	}
	return nil
}

func checkPatterns(value string) error {
	for _, pattern := range splitList(value) {
		if _, err := regexp.Compile(pattern); err != nil {
			return err
		}
	}
	return nil
}

func checkHTTPSURL(value string) error {
	parsed, err := url.Parse(value)
	if value != "" && (err != nil || parsed.Scheme != "https") {
		return errors.New("want a URL that starts with https://")
	}
	return nil
}

func checkNotEmpty(value string) error {
	if value == "" {
		return errors.New("it must not be empty")
	}
	return nil
}

// checkAPIServerFlags finds conflicting flags. It repeats only those of upstream's rules that a common mistake breaks;
// the server runs upstream's full validation as well.
func checkAPIServerFlags(given values) error {
	modes := splitList(given["authorization-mode"])
	for name := range given {
		switch {
		case strings.HasPrefix(name, "oidc-") && given["authentication-config"] != "":
			return errors.New("authentication-config can't be combined with the oidc-* flags; move their settings into the file")
		case strings.HasPrefix(name, "oidc-") && (given["oidc-issuer-url"] == "" || given["oidc-client-id"] == ""):
			return errors.New("the oidc-* flags need both oidc-issuer-url and oidc-client-id")
		case (name == "authorization-mode" || strings.HasPrefix(name, "authorization-webhook-")) && given["authorization-config"] != "":
			return errors.New("authorization-config can't be combined with authorization-mode or the authorization-webhook-* flags")
		}
	}
	for _, plugin := range splitList(given["enable-admission-plugins"]) {
		if slices.Contains(splitList(given["disable-admission-plugins"]), plugin) {
			return fmt.Errorf("%s is in both enable-admission-plugins and disable-admission-plugins", plugin)
		}
		if (plugin == "EventRateLimit" || plugin == "ImagePolicyWebhook") && given["admission-control-config-file"] == "" {
			return fmt.Errorf("the plugin %s needs its settings in an admission-control-config-file", plugin)
		}
	}
	switch {
	case slices.Contains(modes, "Webhook") != (given["authorization-webhook-config-file"] != ""):
		return errors.New("authorization-webhook-config-file and Webhook in authorization-mode need each other, as in Node,RBAC,Webhook")
	case slices.Contains(modes, "ABAC") != (given["authorization-policy-file"] != ""):
		return errors.New("authorization-policy-file and ABAC in authorization-mode need each other, as in Node,RBAC,ABAC")
	case given["max-requests-inflight"] == "0" && given["max-mutating-requests-inflight"] == "0" &&
		given["enable-priority-and-fairness"] != "false":
		return errors.New("max-requests-inflight and max-mutating-requests-inflight can both be 0 " +
			"only with enable-priority-and-fairness=false")
	}
	return errors.Join(checkLeadershipTimes(given), checkNeededAPIs(given))
}

func checkTokenLifetime(value string) error {
	if lifetime := asDuration(value); lifetime != 0 && (lifetime < time.Hour || lifetime > 1<<32*time.Second) {
		return errors.New("want 0, or from 1h to 2^32 seconds")
	}
	return nil
}

// checkOrigins checks cors-allowed-origins. Upstream requires each pattern to be anchored, so that it can't also match
// a longer host name.
func checkOrigins(value string) error {
	if err := checkPatterns(value); err != nil {
		return err
	}
	for _, pattern := range splitList(value) {
		hasStart := strings.Contains(pattern, "^") || strings.Contains(pattern, "//")
		if !hasStart || !strings.ContainsAny(pattern, "$:") {
			return errors.New(`each pattern must mark the start and the end of the host, as //example\.com(:|$) does`)
		}
	}
	return nil
}

var transportSecurityDirective = regexp.MustCompile(`^(max-age=[^=]*|includeSubDomains|preload)$`)

func checkTransportSecurity(value string) error {
	for _, directive := range splitList(value) {
		if !transportSecurityDirective.MatchString(directive) {
			return errors.New("want max-age=SECONDS, includeSubDomains or preload, separated by commas")
		}
	}
	return nil
}

// checkLeadershipTimes checks that the durations of coordinated leader election are in the required order. It uses
// upstream's defaults for those that are not given.
func checkLeadershipTimes(given values) error {
	lease := asDuration(cmp.Or(given["coordinated-leadership-lease-duration"], "15s"))
	renewal := asDuration(cmp.Or(given["coordinated-leadership-renew-deadline"], "10s"))
	retry := asDuration(cmp.Or(given["coordinated-leadership-retry-period"], "2s"))
	if lease <= renewal || renewal <= retry {
		return fmt.Errorf("coordinated-leadership-lease-duration (%s), -renew-deadline (%s) and -retry-period (%s) "+
			"must each be longer than the next", lease, renewal, retry)
	}
	return nil
}

// checkForwardCompatibility refuses the forward-compatibility flags unless an older version is emulated.
func checkForwardCompatibility(given values) error {
	for _, name := range []string{"emulation-forward-compatible", "runtime-config-emulation-forward-compatible"} {
		if given[name] == "true" && !emulatesOlderVersion(given) {
			return errors.New(name + " needs an earlier version in emulated-version")
		}
	}
	return nil
}

func checkPodSubresources(value string) error {
	canBeOff := []string{"attach", "dynamic", "ephemeralcontainers", "eviction", "exec", "log", "portforward", "proxy", "resize"}
	for _, name := range splitList(value) {
		if !slices.Contains(canBeOff, name) {
			return errors.New("want some of " + strings.Join(canBeOff, ", "))
		}
	}
	return nil
}

func checkMaxEvents(value string) error {
	if events := asNumber(value); events != 0 && events < 100 {
		return errors.New("want 0, or at least 100")
	}
	return nil
}
