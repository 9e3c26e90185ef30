package nodeupgrade

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/objects"
)

// ConfigMap is the name of the ConfigMap in kube-system that holds the Record. It exists only after the first rollout.
const ConfigMap = "nacelle-node-upgrade"

const (
	requestKey = "request.json"
	rolloutKey = "rollout.json"
)

// Record is the content of the ConfigMap. It is zero if there is none.
type Record struct {
	Request Request
	Rollout Rollout
	// stored is the ConfigMap as it was last read or written.
	stored *corev1.ConfigMap
}

func parse(stored *corev1.ConfigMap) (Record, error) {
	record := Record{stored: stored}
	var err error
	if text := stored.Data[requestKey]; text != "" {
		err = json.Unmarshal([]byte(text), &record.Request)
	}
	if text := stored.Data[rolloutKey]; text != "" && err == nil {
		err = json.Unmarshal([]byte(text), &record.Rollout)
	}
	if err != nil {
		return Record{}, fmt.Errorf("the ConfigMap kube-system/%s is damaged (%w); delete it, and check for cordoned nodes",
			ConfigMap, err)
	}
	return record, nil
}

// Read returns the current Record.
func Read(ctx context.Context, client kubernetes.Interface) (Record, error) {
	stored, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, ConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Record{}, nil
	} else if err != nil {
		return Record{}, err
	}
	return parse(stored)
}

// SaveRollout writes the Rollout, if it has changed. It fails if someone else has written since the Record was read, so a
// replica that has just lost the lead can't overwrite its successor's work.
func (r *Record) SaveRollout(ctx context.Context, client kubernetes.Interface) error {
	text, err := json.Marshal(r.Rollout)
	if err != nil {
		return err
	}
	configMaps := client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	next := &corev1.ConfigMap{ObjectMeta: objects.Meta(metav1.NamespaceSystem, ConfigMap)}
	if r.stored != nil {
		next = r.stored.DeepCopy()
	}
	if next.Data[rolloutKey] == string(text) {
		return nil
	}
	if next.Data == nil {
		next.Data = map[string]string{}
	}
	next.Data[rolloutKey] = string(text)
	if r.stored == nil {
		next, err = configMaps.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next, err = configMaps.Update(ctx, next, metav1.UpdateOptions{})
	}
	if err == nil {
		r.stored = next
	}
	return err
}

// Submit writes a Request, in place of the last one.
func Submit(ctx context.Context, client kubernetes.Interface, request Request) error {
	text, err := json.Marshal(request)
	if err != nil {
		return err
	}
	change := corev1apply.ConfigMap(ConfigMap, metav1.NamespaceSystem).WithData(map[string]string{requestKey: string(text)})
	options := metav1.ApplyOptions{FieldManager: "nacelle-upgrade-nodes", Force: true}
	_, err = client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Apply(ctx, change, options)
	return err
}

// Watch calls seen with the current Record and with each later one, until ctx ends or the ConfigMap can't be parsed.
func Watch(ctx context.Context, client kubernetes.Interface, seen func(Record)) error {
	source := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "configmaps", metav1.NamespaceSystem,
		fields.OneTermEqualSelector("metadata.name", ConfigMap))
	reportAbsence := func(store cache.Store) (bool, error) {
		if len(store.ListKeys()) == 0 {
			seen(Record{})
		}
		return false, nil
	}
	_, err := watchtools.UntilWithSync(ctx, source, &corev1.ConfigMap{}, reportAbsence, func(event watch.Event) (bool, error) {
		stored, ok := event.Object.(*corev1.ConfigMap)
		if !ok || event.Type == watch.Deleted {
			seen(Record{})
			return false, nil
		}
		record, err := parse(stored)
		if err == nil {
			seen(record)
		}
		return false, err
	})
	return err
}
