package bugreport

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Withheld stands in for a value that may be secret.
const Withheld = "WITHHELD"

// shortestValue is the length from which a withheld value is looked for in text. A shorter one would match by chance.
const shortestValue = 5

// Redactor removes known values from text: those of the settings and the variables that a report withholds.
type Redactor struct {
	// values are sorted longest first, so that a value is removed before a part of it.
	values []string
}

// add also adds the value's parts, and the forms in which a log or a URL would quote them.
func (r *Redactor) add(value string) {
	parts := append(strings.FieldsFunc(value, func(c rune) bool { return c == ',' || c == '\n' }), value)
	if parsed, err := url.Parse(value); err == nil {
		password, _ := parsed.User.Password()
		parts = append(parts, password)
	}
	for _, part := range parts {
		quoted := strconv.Quote(part)
		for _, form := range []string{part, quoted[1 : len(quoted)-1], url.QueryEscape(part)} {
			if len(part) >= shortestValue && !slices.Contains(r.values, form) {
				r.values = append(r.values, form)
			}
		}
	}
	slices.SortStableFunc(r.values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Redact returns the text without the known values.
func (r *Redactor) Redact(text string) string {
	for _, value := range r.values {
		if !strings.Contains(text, value) {
			continue
		}
		if strings.ContainsFunc(value, func(c rune) bool { return c < 'a' || c > 'z' }) {
			text = strings.ReplaceAll(text, value, Withheld)
		} else {
			text = replaceWord(text, value)
		}
	}
	return text
}

// replaceWord spares a longer word that begins with this one, so that a flag's value "storage" leaves storageQuota as it is.
func replaceWord(text, word string) string {
	var result strings.Builder
	for {
		before, after, found := strings.Cut(text, word)
		result.WriteString(before)
		if !found {
			return result.String()
		}
		if after != "" && (unicode.IsLetter(rune(after[0])) || after[0] == '_') {
			result.WriteString(word)
		} else {
			result.WriteString(Withheld)
		}
		text = after
	}
}

// RedactPatterns returns a function that removes whatever has the form of a credential from text. It leaves JSON valid.
// It compiles the patterns at each call, so that an idle server doesn't hold them.
func RedactPatterns() func(string) string {
	const (
		secretName = `(?:password|passwd|passphrase|secret|token|credential|signature|(?:api|access|private|secret)[-_]?key)`
		// JSON writes the & between a query's parameters as \u0026.
		urlRest = `(?:[^\s"\\]|\\+u[0-9a-f]{4})*`
	)
	type rule struct {
		// hints are parts of a match in lower case. A line without any of them is skipped, which is much faster.
		hints       []string
		pattern     *regexp.Regexp
		replacement string
	}
	names := []string{"pass", "secret", "token", "credential", "signature", "key"}
	rules := []rule{
		{[]string{"ls0tls1crudjti"}, regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/=]*`), Withheld}, // PEM in base64
		{[]string{"age-secret-key-"}, regexp.MustCompile(`(?i)AGE-SECRET-KEY-[A-Z0-9-]+`), Withheld},
		{[]string{"eyj"}, regexp.MustCompile(`eyJ[\w-]{8,}\.[\w.-]+`), Withheld}, // a JWT
		{[]string{"akia", "asia"}, regexp.MustCompile(`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`), Withheld},
		{[]string{"."}, regexp.MustCompile(`\b([a-z0-9]{6})\.[a-z0-9]{16}\b`), "$1." + Withheld}, // a bootstrap token
		{[]string{"bearer ", "basic "}, regexp.MustCompile(`\b(Bearer|Basic) [\w.~+/=-]{8,}`), "$1 " + Withheld},
		{[]string{"://"}, regexp.MustCompile(`://[^\s"\\/]*@`), "://" + Withheld + "@"},
		{[]string{"://"}, regexp.MustCompile(`(://[^\s"\\?#]*[?#])` + urlRest), "${1}" + Withheld},
		// The API server logs a request's URI without a host. The query of an exec holds the command.
		{[]string{"?"}, regexp.MustCompile(`(/[^\s"\\?]*\?)[^\s"\\]` + urlRest), "${1}" + Withheld},
		{names, regexp.MustCompile(`(?i)(` + secretName + `(?:=|\\*": ?)\\*")(?:[^"\\\n]|\\[^"\\\n])+`), "${1}" + Withheld},
		{names, regexp.MustCompile(`(?i)(` + secretName + `=)[^\s"\\]+`), "${1}" + Withheld},
	}
	// A key ends at its last line, or where a log has cut it off.
	privateKey := regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\+[nr])*(?:-----END [A-Z ]*-----)?`)
	// A webhook's URL can have a secret in its path, so only the paths of Kubernetes and of Nacelle stay.
	urlPath := regexp.MustCompile(`(https?://[^\s"\\/]*)/([^\s"\\/?]+)` + urlRest)
	knownPaths := []string{"api", "apis", "nacelle", "healthz", "livez", "readyz", "version", "metrics", "debug", ".well-known"}

	return func(text string) string {
		var result strings.Builder
		for line := range strings.Lines(privateKey.ReplaceAllString(text, Withheld)) {
			lower := strings.ToLower(line)
			for _, rule := range rules {
				if slices.ContainsFunc(rule.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
					line = rule.pattern.ReplaceAllString(line, rule.replacement)
				}
			}
			result.WriteString(urlPath.ReplaceAllStringFunc(line, func(address string) string {
				parts := urlPath.FindStringSubmatch(address)
				if slices.Contains(knownPaths, strings.TrimRight(parts[2], ":,;.")) {
					return address
				}
				return parts[1] + "/" + Withheld
			}))
		}
		return result.String()
	}
}
