package apiserver

import "slices"

// userDefinedAdmission lists the admission plugins whose rules are objects in the cluster.
var userDefinedAdmission = []string{
	"MutatingAdmissionWebhook", "ValidatingAdmissionWebhook", "MutatingAdmissionPolicy", "ValidatingAdmissionPolicy",
}

// Detach prepares the server to run on a copy of a cluster's data, where it can reach nothing. It turns off what would make its
// own requests fail or wait there, and the audit log. Call it after Validate, which has then checked those flags too.
func (s *Server) Detach() {
	admission := s.options.Admission.GenericAdmission
	admission.DisablePlugins = slices.Concat(admission.DisablePlugins, userDefinedAdmission)
	admission.EnablePlugins = slices.DeleteFunc(admission.EnablePlugins, func(name string) bool {
		return slices.Contains(userDefinedAdmission, name)
	})
	s.options.Audit.WebhookOptions.ConfigFile, s.options.Audit.LogOptions.Path = "", ""
}
