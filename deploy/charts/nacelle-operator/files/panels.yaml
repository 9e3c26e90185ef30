# These are the dashboard's panels, three to a row. dashboard.yaml replaces JOB with the matchers for the operator's job and the
# chosen namespaces. A panel is a time series unless it has a type.
- title: Control planes
  type: stat
  unit: none
  legend: "{{type}}"
  query: count by (type) (max by (namespace, name, type) (nacelle_control_plane_info{JOB}))
- title: Not available, not healthy or not configured
  type: stat
  unit: none
  legend: "{{condition}}"
  query: sum by (condition) (1 - max by (namespace, name, condition) (nacelle_control_plane_condition{JOB,condition=~"Available|Healthy|Configured"}))
- title: Updates pending
  type: stat
  unit: none
  legend: tenants
  query: sum(max by (namespace, name) (nacelle_control_plane_update_pending{JOB}))
- title: What needs attention
  unit: none
  legend: "{{namespace}}/{{name}}: {{reason}}"
  query: group by (namespace, name, reason) (nacelle_control_plane_condition{JOB,condition=~"Available|Healthy|Configured"} == 0)
- title: Nodes that are not ready
  unit: none
  legend: "{{namespace}}/{{name}}"
  query: max by (namespace, name) (nacelle_control_plane_nodes{JOB} - nacelle_control_plane_ready_nodes{JOB}) > 0
- title: Most warnings
  unit: none
  legend: "{{namespace}}/{{name}}"
  query: topk(10, max by (namespace, name) (nacelle_control_plane_warnings{JOB}) > 0)
- title: Control planes by Kubernetes version
  unit: none
  legend: "{{version}}"
  query: count by (version) (max by (namespace, name, version) (nacelle_control_plane_info{JOB,version!=""}))
- title: Tenants by image
  unit: none
  legend: "{{image}}"
  query: count by (image) (max by (namespace, name, image) (nacelle_control_plane_info{JOB,image!=""}))
- title: Nodes by kubelet version
  unit: none
  legend: "{{version}}"
  query: sum by (version) (max by (namespace, name, version) (nacelle_control_plane_kubelets{JOB}))
- title: Fullest databases
  unit: percentunit
  legend: "{{namespace}}/{{name}}"
  query: topk(10, max by (namespace, name) (nacelle_control_plane_used_bytes{JOB,resource="database"} / nacelle_control_plane_limit_bytes{JOB}))
- title: Fullest volumes
  unit: percentunit
  legend: "{{namespace}}/{{name}}"
  query: topk(10, max by (namespace, name) (nacelle_control_plane_used_bytes{JOB,resource="volume"} / nacelle_control_plane_limit_bytes{JOB}))
- title: Fullest memory
  unit: percentunit
  legend: "{{namespace}}/{{name}}"
  query: topk(10, max by (namespace, name) (nacelle_control_plane_used_bytes{JOB,resource="memory"} / nacelle_control_plane_limit_bytes{JOB}))
- title: Longest time since a backup
  unit: s
  legend: "{{namespace}}/{{name}}"
  query: topk(10, time() - max by (namespace, name) (nacelle_control_plane_backup_taken_timestamp_seconds{JOB} > 0))
- title: Longest time since a backup was verified
  unit: s
  legend: "{{namespace}}/{{name}}"
  query: topk(10, time() - max by (namespace, name) (nacelle_control_plane_backup_verified_timestamp_seconds{JOB} > 0))
- title: Shortest time until a credential expires
  unit: s
  legend: "{{namespace}}/{{name}}"
  query: bottomk(10, min by (namespace, name) (nacelle_control_plane_credential_expiry_timestamp_seconds{JOB}) - time())
- title: Rollouts by phase
  unit: none
  legend: "{{phase}}"
  query: count by (phase) (max by (namespace, name, phase) (nacelle_rollout_phase{JOB}))
- title: Tenants in rollouts
  unit: none
  legend: "{{namespace}}/{{name}}: {{phase}}"
  query: max by (namespace, name, phase) (nacelle_rollout_control_planes{JOB})
- title: Tenants that are upgrading
  unit: none
  legend: "{{reason}}"
  query: sum by (reason) (max by (namespace, name, reason) (nacelle_control_plane_condition{JOB,condition="Upgrading",reason!="NotUpgrading"}))
