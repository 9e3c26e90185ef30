//go:build lab && long

package upgrades

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

// startHosting starts a hosting cluster with three volumes, whose worker can pull the image of each build.
func startHosting(t *testing.T, builds []build) *rig.Hosting {
	t.Helper()
	h := &rig.Hosting{Cluster: rig.Start(t)}
	forWorkers := h.Images
	for _, b := range builds {
		h.Images = append(h.Images, images.Product(t, imageOf(b), b.Binary, b.Operator))
	}
	h.Worker = h.Join(h.Machine("host"))
	h.Images = forWorkers
	h.Kubectl("create", "namespace", rig.TenantNamespace)
	for range 3 {
		h.AddVolume()
	}
	return h
}

// inPods is what a tenant in a StatefulSet does the same way, whether Helm or the operator runs it.
type inPods struct {
	*rig.Tenant
	count int
	// formerPod is the pod of the replica that is replaced first, as it was before the last change.
	formerPod types.UID
}

func (p *inPods) api() *rig.API { return p.API }

func (p *inPods) replicas() int { return p.count }

func (p *inPods) nacelle(args ...string) lab.Result { return p.Nacelle(0, "server", args...) }

func (p *inPods) beforeChange() { p.formerPod = p.Pod(p.count - 1).UID }

// killNewServer asks containerd for the server's container, because the pod's status shows it only after a second or so.
// By then the server may be ready, and the next replica stopping. To kill it then would take two of three replicas away.
func (p *inPods) killNewServer() {
	p.T.Helper()
	var pod *corev1.Pod
	p.Eventually("the first new pod", func() (err error) {
		pod, err = p.Hosting.Client.CoreV1().Pods(p.Namespace).Get(p.Context(), p.PodName(p.count-1), metav1.GetOptions{})
		if err == nil && pod.UID == p.formerPod {
			return errors.New("it is still the former one")
		}
		return err
	})
	filter := fmt.Sprintf(`labels."io.kubernetes.pod.uid"==%s,labels."io.kubernetes.container.name"==server`, pod.UID)
	p.Eventually("its server to be killed", func() error {
		id := strings.TrimSpace(p.Hosting.Worker.Run("ctr", "--namespace", "k8s.io", "containers", "list", "--quiet", filter))
		return rig.Printed(p.Hosting.Worker.Try("ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal=9", id))
	})
	p.Eventually("the kubelet to restart it", func() error {
		if p.Container(p.count-1, "server").RestartCount == 0 {
			return errors.New("it has not restarted")
		}
		return nil
	})
}

func (p *inPods) await(running build, served string) {
	p.T.Helper()
	// Each replica may take as long as one wait allows. They are replaced from the last to the first.
	for ordinal := p.count - 1; ordinal >= 0; ordinal-- {
		p.Eventually(fmt.Sprint("replica ", ordinal), func() error {
			return wantStatus(p.Nacelle(ordinal, "server", "status", "-o", "json"), running, served)
		})
	}
	p.Eventually("the end of the rollout", func() error {
		set, err := p.Hosting.Client.AppsV1().StatefulSets(p.Namespace).Get(p.Context(), p.Name, metav1.GetOptions{})
		if err == nil && !isRolledOut(set) {
			return fmt.Errorf("it has %+v", set.Status)
		}
		return err
	})
}

func isRolledOut(set *appsv1.StatefulSet) bool {
	status := set.Status
	return status.ObservedGeneration == set.Generation && status.UpdatedReplicas == *set.Spec.Replicas &&
		status.ReadyReplicas == *set.Spec.Replicas && status.CurrentRevision == status.UpdateRevision
}
