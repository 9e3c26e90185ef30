# These are the chart values with which release.sh renders the operator as a clusterctl provider. clusterctl fills in
# the variables when it installs or upgrades the provider. A variable that is unset becomes "-", which allows nothing
# new.
#
# clusterctl doesn't remember variables from one upgrade to the next. So with "-", the operator keeps the access that it
# has already granted to Host control planes.
allowHost:
  - namespace: ${NACELLE_HOST_NAMESPACE:=-}
    clusterRole: ${NACELLE_HOST_CLUSTER_ROLE:=-}
allowMove:
  - ${NACELLE_MOVE_NAMESPACE:=-}
allowRollout:
  - from: ${NACELLE_ROLLOUT_NAMESPACE:=-}
    to: "*"
kubeadmBootstrap:
  namespace: ${NACELLE_KUBEADM_BOOTSTRAP_NAMESPACE:=capi-kubeadm-bootstrap-system}
