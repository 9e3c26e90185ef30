package nodeupgrade

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textline"
)

// ReportAnnotation is the Node annotation that holds the agent's Report.
const ReportAnnotation = "nacelle.io/agent"

// Report is what an agent says about itself.
type Report struct {
	Version Version `json:"version"`
	// Foreground is true unless the agent runs as the service that `nacelle join` installs. It then can't restart itself.
	Foreground bool `json:"foreground,omitempty"`
	// Attempt is the node's last one.
	Attempt Attempt `json:"attempt,omitzero"`
}

// Status is how far an Attempt has got.
type Status string

// An Attempt ends as Upgraded or Failed. After a failure, the node runs the binary that it had before.
const (
	Downloading Status = "Downloading"
	Downloaded  Status = "Downloaded"
	Installing  Status = "Installing"
	Upgraded    Status = "Upgraded"
	Failed      Status = "Failed"
)

// Attempt is a node's progress with one Order.
type Attempt struct {
	OrderID string `json:"orderID"`
	Status  Status `json:"status"`
	Failure string `json:"failure,omitempty"`
}

// ReportOf returns the Report on a Node. It is zero if there is none, or if it was left by an agent with another kubelet
// than the node now has.
func ReportOf(node *corev1.Node) Report {
	var report Report
	err := json.Unmarshal([]byte(node.Annotations[ReportAnnotation]), &report)
	if err != nil || report.Version.Kubernetes != node.Status.NodeInfo.KubeletVersion {
		return Report{}
	}
	report.Attempt.Failure = Printable(report.Attempt.Failure)
	return report
}

// Printable makes text from a node, a webhook or a user safe to show in a terminal, as one line of limited length.
func Printable(text string) string {
	const maxLength = 600
	return textline.Printable(text, maxLength)
}
