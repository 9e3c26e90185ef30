# clusterctl fills these in when it installs the provider. No namespace is named "-", so unset they allow nothing.
allowHost:
  - namespace: ${NACELLE_HOST_NAMESPACE:=-}
    clusterRole: ${NACELLE_HOST_CLUSTER_ROLE:=-}
allowMove:
  - ${NACELLE_MOVE_NAMESPACE:=-}
