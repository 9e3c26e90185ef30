package sharedinformer

import (
	"k8s.io/client-go/informers/admissionregistration"
	"k8s.io/client-go/informers/apiserverinternal"
	"k8s.io/client-go/informers/apps"
	"k8s.io/client-go/informers/autoscaling"
	"k8s.io/client-go/informers/batch"
	"k8s.io/client-go/informers/certificates"
	"k8s.io/client-go/informers/coordination"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/discovery"
	"k8s.io/client-go/informers/events"
	"k8s.io/client-go/informers/extensions"
	"k8s.io/client-go/informers/flowcontrol"
	"k8s.io/client-go/informers/networking"
	"k8s.io/client-go/informers/node"
	"k8s.io/client-go/informers/policy"
	"k8s.io/client-go/informers/rbac"
	"k8s.io/client-go/informers/resource"
	"k8s.io/client-go/informers/scheduling"
	"k8s.io/client-go/informers/storage"
	"k8s.io/client-go/informers/storagemigration"
)

// viewGroups makes the informers of every API group go through View.InformerFor.
type viewGroups struct{ view *View }

func (g viewGroups) Admissionregistration() admissionregistration.Interface {
	return admissionregistration.New(g.view, "", nil)
}
func (g viewGroups) Internal() apiserverinternal.Interface {
	return apiserverinternal.New(g.view, "", nil)
}
func (g viewGroups) Apps() apps.Interface                 { return apps.New(g.view, "", nil) }
func (g viewGroups) Autoscaling() autoscaling.Interface   { return autoscaling.New(g.view, "", nil) }
func (g viewGroups) Batch() batch.Interface               { return batch.New(g.view, "", nil) }
func (g viewGroups) Certificates() certificates.Interface { return certificates.New(g.view, "", nil) }
func (g viewGroups) Coordination() coordination.Interface { return coordination.New(g.view, "", nil) }
func (g viewGroups) Core() core.Interface                 { return core.New(g.view, "", nil) }
func (g viewGroups) Discovery() discovery.Interface       { return discovery.New(g.view, "", nil) }
func (g viewGroups) Events() events.Interface             { return events.New(g.view, "", nil) }
func (g viewGroups) Extensions() extensions.Interface     { return extensions.New(g.view, "", nil) }
func (g viewGroups) Flowcontrol() flowcontrol.Interface   { return flowcontrol.New(g.view, "", nil) }
func (g viewGroups) Networking() networking.Interface     { return networking.New(g.view, "", nil) }
func (g viewGroups) Node() node.Interface                 { return node.New(g.view, "", nil) }
func (g viewGroups) Policy() policy.Interface             { return policy.New(g.view, "", nil) }
func (g viewGroups) Rbac() rbac.Interface                 { return rbac.New(g.view, "", nil) }
func (g viewGroups) Resource() resource.Interface         { return resource.New(g.view, "", nil) }
func (g viewGroups) Scheduling() scheduling.Interface     { return scheduling.New(g.view, "", nil) }
func (g viewGroups) Storage() storage.Interface           { return storage.New(g.view, "", nil) }
func (g viewGroups) Storagemigration() storagemigration.Interface {
	return storagemigration.New(g.view, "", nil)
}
