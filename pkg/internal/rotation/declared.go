package rotation

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
)

// Annotation holds a Declaration on the tenant's StatefulSet, where a change restarts no pod.
const Annotation = "nacelle.io/rotate"

// Declaration is the rotations that the chart asks for.
type Declaration struct {
	// Counts begin a rotation when they rise, so a rollback begins none.
	Counts    map[identity.Kind]int `json:"counts"`
	Overlap   string                `json:"overlap"`
	SkipNodes []string              `json:"skipNodes"`
	SkipPods  bool                  `json:"skipPods"`
	// CACert is the --ca-cert that the pods are to have. One that is still to be replaced must not choose the CA.
	CACert string `json:"caCert"`
}

// ApplyDeclared brings id in line with the annotation. It may have changed id even if it also returns a refusal.
func ApplyDeclared(annotation string, id *identity.Identity, host Host) (changed bool, refusal error) {
	if annotation == "" {
		return false, nil
	}
	var declared Declaration
	if err := json.Unmarshal([]byte(annotation), &declared); err != nil {
		return false, fmt.Errorf("annotation %s: %w", Annotation, err)
	}
	overlap, err := config.Duration(0)(declared.Overlap)
	if err != nil {
		return false, fmt.Errorf("rotate.overlap: %w", err)
	}
	options := identity.Options{Overlap: overlap, SkipPods: declared.SkipPods, SkipNodes: append([]string(nil), declared.SkipNodes...)}

	for _, kind := range slices.Sorted(maps.Keys(declared.Counts)) {
		running, count := id.Rotation(kind), declared.Counts[kind]
		due := count > id.Requested[kind]
		switch {
		case due && !id.Founded: // the keys are new anyway
		case due && (running == nil || kind == identity.AdminAccess) && (kind != identity.CA || declared.CACert == host.CAFiles.Cert):
			if running, err = (Request{ID: newID(), Kind: kind, Overlap: &overlap}).begin(id, host); err != nil {
				refusal = errors.Join(refusal, fmt.Errorf("%s: %w", kind, err))
				continue
			}
			running.Options, running.Declared = options, &options
		case running != nil && running.Declared != nil && !reflect.DeepEqual(*running.Declared, options):
			running.Options, running.Declared, changed = options, &options, true
			continue
		default:
			continue
		}
		if id.Requested == nil {
			id.Requested = map[identity.Kind]int{}
		}
		id.Requested[kind], changed = count, true
	}
	return changed, refusal
}

// DeclaredNotice names the counts that can be raised to no effect, as after a rollback or a restore.
func DeclaredNotice(annotation string, id *identity.Identity) string {
	var declared Declaration
	_ = json.Unmarshal([]byte(annotation), &declared) // ApplyDeclared reports it
	var low []string
	for _, kind := range slices.Sorted(maps.Keys(declared.Counts)) {
		if declared.Counts[kind] < id.Requested[kind] {
			low = append(low, fmt.Sprintf("%s has been at %d", kind, id.Requested[kind]))
		}
	}
	if len(low) == 0 {
		return ""
	}
	return "Some of the chart's rotate values are lower than before, and only a number above the highest begins a rotation: " + strings.Join(low, ", ") + "."
}
