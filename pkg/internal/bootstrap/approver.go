package bootstrap

import (
	"context"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certificatesinformers "k8s.io/client-go/informers/certificates/v1"
	"k8s.io/client-go/kubernetes"
	certificateslisters "k8s.io/client-go/listers/certificates/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// A kubelet asks for its serving certificate a moment before it reports its addresses.
const (
	nodeStatusGrace = 15 * time.Second
	nodeStatusPoll  = 250 * time.Millisecond
)

type approver struct {
	client   kubernetes.Interface
	settings cluster.Settings
	requests certificateslisters.CertificateSigningRequestLister
	queue    workqueue.TypedRateLimitingInterface[string]
}

// Approve approves or denies the certificate requests of tokens and nodes until ctx ends.
func Approve(ctx context.Context, client kubernetes.Interface, settings cluster.Settings) error {
	informer := certificatesinformers.NewCertificateSigningRequestInformer(client, 0, nil)
	a := approver{
		client:   client,
		settings: settings,
		requests: certificateslisters.NewCertificateSigningRequestLister(informer.GetIndexer()),
		queue:    workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 10*time.Second)),
	}
	enqueue := func(object any) { a.queue.Add(object.(metav1.Object).GetName()) }
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, object any) { enqueue(object) },
	}); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	context.AfterFunc(ctx, a.queue.ShutDown)

	for {
		name, stopped := a.queue.Get()
		if stopped {
			return nil
		}
		if err := a.decide(ctx, name); err == nil || apierrors.IsNotFound(err) {
			a.queue.Forget(name)
		} else if ctx.Err() == nil {
			if !apierrors.IsConflict(err) {
				logging.Log().Error(err, "Deciding on a certificate request failed; trying again", "csr", name)
			}
			a.queue.AddRateLimited(name)
		}
		a.queue.Done(name)
	}
}

func (a approver) decide(ctx context.Context, name string) error {
	csr, err := a.requests.Get(name)
	if err != nil || len(csr.Status.Conditions) > 0 {
		return err
	}
	request, err := recognize(csr.Spec)
	if err != nil {
		return a.record(ctx, csr, deny("Unreadable", "%v", err))
	} else if request == nil {
		return nil
	}
	node, err := a.currentNode(ctx, request.node)
	if err != nil {
		return err
	}
	denied := request.judge(ctx, a.settings, node)
	if denied != nil && denied.mayPass && time.Since(csr.CreationTimestamp.Time) < nodeStatusGrace {
		a.queue.AddAfter(name, nodeStatusPoll)
		return nil
	}
	return a.record(ctx, csr, denied)
}

// currentNode asks the server, since a cache could miss a node that has just
// come alive. It returns nil if there is no such node.
func (a approver) currentNode(ctx context.Context, name string) (*corev1.Node, error) {
	if !isNodeName(name) {
		return nil, nil
	}
	node, err := a.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return node, err
}

func (a approver) record(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, denied *denial) error {
	condition := certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "NacelleApproved", Message: "approved by Nacelle's node policy",
	}
	if denied != nil {
		condition.Type, condition.Reason, condition.Message = certificatesv1.CertificateDenied, denied.reason, denied.message
	}
	csr = csr.DeepCopy()
	csr.Status.Conditions = append(csr.Status.Conditions, condition)
	if _, err := a.client.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{}); err != nil {
		return err
	}
	if denied != nil {
		logging.Log().Info("Denied a certificate request", "csr", csr.Name, "requester", csr.Spec.Username, "reason", denied.message)
	}
	return nil
}
