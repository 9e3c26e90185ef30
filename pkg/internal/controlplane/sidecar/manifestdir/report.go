package manifestdir

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textlist"
)

// problem returns one line that names each broken file with its first problem, or nothing if all is applied.
func (p *pass) problem() string {
	var problems []string
	for _, file := range p.files.all {
		isNew := file.name == "." && errors.Is(file.problem, errEmptyFolder) && len(p.inventory.records) == 0
		if file.problem != nil && !isNew {
			problems = append(problems, p.displayName(file)+": "+shorten(file.problem))
		}
		failed := slices.DeleteFunc(slices.Clone(file.objects), func(o *object) bool { return o.problem == nil })
		if len(failed) == 0 {
			continue
		}
		problem := fmt.Sprintf("%s: %s: %s", file.name, failed[0].ref(failed[0].served.namespaced), shorten(failed[0].problem))
		if len(failed) > 1 {
			problem += fmt.Sprintf(" (and %s of this file)", textlist.Plural(len(failed)-1, "more object"))
		}
		problems = append(problems, problem)
	}
	return firstFew(append(problems, p.undeleted...), 20, "; ")
}

// note says what is applied, what is about to be deleted, and what is ignored.
func (p *pass) note() string {
	var objects, files int
	for _, first := range p.claimed {
		if first.problem == nil {
			objects++
		}
	}
	for _, file := range p.files.all {
		if file.problem == nil {
			files++
		}
	}
	note := fmt.Sprintf("%s applied from %s", textlist.Plural(objects, "object"), textlist.Plural(files, "file"))
	if len(p.waiting) > 0 {
		note += "; " + firstFew(p.waiting, 3, ", ")
	}
	if ignored := p.files.listed.ignored; len(ignored) > 0 {
		note += "; not named .yaml, .yml or .json, and ignored: " + firstFew(ignored, 3, ", ")
	}
	return note
}

func (p *pass) displayName(f *file) string {
	if f.name == "." {
		return p.Dir
	}
	return f.name
}

// firstFew is textlist.FirstFew with a result that is valid UTF-8, which a file's name need not be.
func firstFew(texts []string, limit int, separator string) string {
	return strings.ToValidUTF8(textlist.FirstFew(texts, limit, separator), "?")
}

// shorten returns an error's text on one line. It cuts the middle out of a long one, where the API quotes a whole value.
func shorten(err error) string {
	const head, tail = 300, 100
	text := strings.Join(strings.Fields(err.Error()), " ")
	if len(text) > head+tail {
		text = text[:head] + " ... " + text[len(text)-tail:]
	}
	return text
}

// withoutValues returns the kind of the API's error about a Secret, and the fields that it names. Its message may quote the
// Secret's content.
func withoutValues(err error) error {
	refusal, isRefusal := errors.AsType[*apierrors.StatusError](err)
	if !isRefusal || apierrors.IsNotFound(err) { // its namespace is missing
		return err
	}
	text := fmt.Sprintf("the API refuses it with code %d", refusal.ErrStatus.Code)
	if details := refusal.ErrStatus.Details; details != nil {
		for _, cause := range details.Causes {
			if field, _, _ := strings.Cut(cause.Field, "["); field != "" {
				text += fmt.Sprintf(", %s in %s", cause.Type, field)
			}
		}
	}
	return errors.New(text + "; `kubectl apply --server-side --dry-run=server` shows the message, which may quote the Secret")
}
