package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Text accepts anything on one line.
func Text(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", fmt.Errorf("%q holds a control character", text)
	}
	return text, nil
}

// Path makes a path absolute. It expands ~, which no shell does for a file or a variable.
func Path(text string) (string, error) {
	if _, err := Text(text); err != nil {
		return "", err
	}
	if text == "~" || strings.HasPrefix(text, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		text = home + text[1:]
	}
	return filepath.Abs(text)
}

// OneOf accepts the given words.
func OneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if word := strings.ToLower(text); slices.Contains(words, word) {
			return word, nil
		}
		return "", fmt.Errorf("found %q, want one of %s", text, strings.Join(words, ", "))
	}
}

// Integer accepts a whole number from least to most.
func Integer(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("found %q, want a whole number from %d to %d", text, least, most)
		}
		return n, nil
	}
}

// Duration accepts Go's durations and whole days ("30d"), no shorter than least.
func Duration(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		duration, err := time.ParseDuration(text)
		if days, ok := strings.CutSuffix(text, "d"); ok {
			var n uint64
			n, err = strconv.ParseUint(days, 10, 16)
			duration = time.Duration(n) * 24 * time.Hour
		}
		if err != nil {
			return 0, fmt.Errorf("found %q, want a duration such as 90s, 2h or 30d", text)
		}
		if duration < least {
			return 0, fmt.Errorf("found %s, want at least %s", text, least)
		}
		return duration, nil
	}
}

// Size accepts a Kubernetes quantity ("2Gi", or "2GiB"), no smaller than least, as bytes.
func Size(least string) func(string) (int64, error) {
	return func(text string) (int64, error) {
		size, err := resource.ParseQuantity(strings.TrimSuffix(strings.ReplaceAll(text, " ", ""), "B"))
		if err != nil {
			return 0, fmt.Errorf("found %q, want a size such as 512Mi or 2Gi", text)
		}
		if size.Cmp(resource.MustParse(least)) < 0 {
			return 0, fmt.Errorf("found %s, want at least %s", text, least)
		}
		return size.Value(), nil
	}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("found %q, want true or false", text)
}
