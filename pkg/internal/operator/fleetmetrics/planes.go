package fleetmetrics

import (
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

var (
	planeCount = prometheus.NewDesc("nacelle_control_planes", "How many control planes the operator manages.", nil, nil)

	planeInfo = newDesc("nacelle_control_plane_info", "Always 1. The labels say what a control plane runs, and what it should run.",
		"type", "version", "wanted_version", "image", "wanted_image", "nacelle_version")
	created       = newDesc("nacelle_control_plane_created_timestamp_seconds", "When a control plane's object was created.")
	conditions    = newDesc("nacelle_control_plane_condition", "1 if a condition is true, and otherwise 0.", "condition", "reason")
	updatePending = newDesc("nacelle_control_plane_update_pending", "Whether the pods lack the operator's present image or templates.")

	nodes      = newDesc("nacelle_control_plane_nodes", "How many nodes a tenant has.")
	readyNodes = newDesc("nacelle_control_plane_ready_nodes", "How many of a tenant's nodes are ready.")
	kubelets   = newDesc("nacelle_control_plane_kubelets", "How many of a tenant's nodes run a version of the kubelet.", "version")
	used       = newDesc("nacelle_control_plane_used_bytes", "About how much of the database, volume or memory is in use.", "resource")
	limit      = newDesc("nacelle_control_plane_limit_bytes", "How much of the database, volume or memory can be used.", "resource")
	warnings   = newDesc("nacelle_control_plane_warnings", "How many warnings a tenant's server gives, up to 10.")
	expiry     = newDesc("nacelle_control_plane_credential_expiry_timestamp_seconds", "When the first of a tenant's credentials expires.")

	backupInterval = newDesc("nacelle_control_plane_backup_interval_seconds", "The time between two scheduled backups.")
	backupTaken    = newDesc("nacelle_control_plane_backup_taken_timestamp_seconds", "When the newest backup was taken, or 0.")
	verifyInterval = newDesc("nacelle_control_plane_backup_verify_interval_seconds", "The time between two scheduled verifications.")
	backupVerified = newDesc("nacelle_control_plane_backup_verified_timestamp_seconds", "When a backup was last verified, or 0.")
	verifyOverdue  = newDesc("nacelle_control_plane_backup_verification_overdue", "Whether no backup was verified for two intervals.")
)

func collectPlane(gauge gaugeFunc, plane *api.NacelleControlPlane) {
	status := plane.Status
	gauge(planeInfo, 1, string(plane.Spec.Type),
		status.Version, status.WantedVersion, status.Image, status.WantedImage, status.Server.Version)
	gauge(created, seconds(plane.CreationTimestamp))
	for _, condition := range status.Conditions {
		gauge(conditions, oneIf(condition.Status == metav1.ConditionTrue), condition.Type, condition.Reason)
	}
	if plane.Spec.Type == api.Hosted {
		gauge(updatePending, oneIf(status.UpdatePending))
	}
	if status.Server.Version != "" { // otherwise the server has never reported, and a zero would be a guess
		collectServer(gauge, status.Server)
	}
}

func collectServer(gauge gaugeFunc, server api.ServerStatus) {
	gauge(nodes, int64(server.Nodes.Total))
	gauge(readyNodes, int64(server.Nodes.Ready))
	counts := map[string]int64{} // a series that came twice would fail the whole scrape
	for _, version := range server.Nodes.Versions {
		counts[version.Version] += int64(version.Nodes)
	}
	for version, count := range counts {
		gauge(kubelets, count, version)
	}
	for resource, usage := range map[string]api.Usage{"database": server.Database, "volume": server.Volume, "memory": server.Memory} {
		if usage != (api.Usage{}) {
			gauge(used, usage.UsedBytes, resource)
		}
		if usage.LimitBytes > 0 {
			gauge(limit, usage.LimitBytes, resource)
		}
	}
	gauge(warnings, int64(len(server.Warnings)))
	if next := server.NextExpiry.Time; !next.IsZero() {
		gauge(expiry, seconds(next))
	}

	backups := server.Backups
	if backups.IntervalSeconds > 0 {
		gauge(backupInterval, backups.IntervalSeconds)
	}
	if backups.VerifyIntervalSeconds > 0 {
		gauge(verifyInterval, backups.VerifyIntervalSeconds)
		gauge(verifyOverdue, oneIf(backups.VerificationOverdue))
	}
	gauge(backupTaken, seconds(backups.LastTaken))
	gauge(backupVerified, seconds(backups.LastVerified))
}

// seconds returns a Unix time, or 0 for the zero time.
func seconds(moment metav1.Time) int64 { return max(moment.Unix(), 0) }

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
