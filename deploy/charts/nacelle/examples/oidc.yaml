# Lets users log in with tokens from an OIDC issuer. Put in your issuer's URL and client ID, and then:
#
#   kubectl -n NAMESPACE create configmap oidc-ca --from-file=ca.crt=ISSUER_CA_FILE
#   helm -n NAMESPACE upgrade NAME CHART --reuse-values -f oidc.yaml
#
# An issuer with a public certificate needs no ConfigMap: leave out oidc-ca-file and the volume.
# Users have no rights until the tenant's RBAC gives them some:
#
#   kubectl create clusterrolebinding developers --clusterrole=edit --group=oidc:developers
#
# Helm replaces lists. To use this with audit.yaml, join the lists of both in one file.
extraArgs:
  apiserver:
    - oidc-issuer-url=https://id.example.com
    - oidc-client-id=kubernetes
    - oidc-ca-file=/etc/oidc/ca.crt
    - oidc-username-claim=email
    - oidc-groups-claim=groups
    # The prefixes keep the issuer from naming a built-in user or group, such as system:masters.
    - "oidc-username-prefix=oidc:"
    - "oidc-groups-prefix=oidc:"
extraVolumes:
  - name: oidc-ca
    configMap: {name: oidc-ca}
extraVolumeMounts:
  - {name: oidc-ca, mountPath: /etc/oidc, readOnly: true}
