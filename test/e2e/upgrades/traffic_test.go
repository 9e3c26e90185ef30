//go:build lab && long

package upgrades

import (
	"fmt"
	"strings"

	"github.com/nacelle-k8s/nacelle/test/rig"
)

// application is a web server with two replicas and a disruption budget, and a client on every node, which a drain leaves running.
// A client logs one line for each request, and repeats a request once before it calls it failed.
const application = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 6
      containers:
        - name: web
          image: %[1]s
          command: [sh, -c, %[2]q]
          env: [{name: POD, value: web}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: client}
spec:
  selector: {matchLabels: {app: client}}
  template:
    metadata: {labels: {app: client}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: client
          image: %[1]s
          command:
            - sh
            - -c
            - |
              fetch() { timeout 10 wget -q -O /dev/null http://$WEB_SERVICE_HOST; }
              until fetch; do sleep 1; done
              while sleep 0.5; do if fetch || fetch; then echo fetched; else echo failed at $(date +%%T); fi; done
`

// traffic is the requests that pods make to a Service.
type traffic struct {
	*rig.API
	// fetched is how many requests each client pod had made at the last check.
	fetched map[string]int
	jobs    int
}

func startTraffic(tenant *rig.API) *traffic {
	tenant.Apply(fmt.Sprintf(application, rig.BusyboxImage, rig.WebScript))
	tenant.Kubectl("rollout", "status", "deployment/web", "--timeout=170s")
	tenant.Kubectl("rollout", "status", "daemonset/client", "--timeout=170s")
	t := &traffic{API: tenant, fetched: map[string]int{}}
	for _, pod := range strings.Fields(tenant.Kubectl("get", "pods", "--selector=app=client", "--output=name")) {
		t.fetched[pod] = 0
	}
	if len(t.fetched) != 2 {
		tenant.T.Fatalf("want a client on each of two workers, got %v", t.fetched)
	}
	t.check()
	return t
}

// check fails the test if a request has failed, or if a client has stopped or restarted. It returns how many requests were made.
// It also checks that the controllers, the scheduler and a kubelet work, by running a Job.
func (t *traffic) check() (total int) {
	t.T.Helper()
	t.jobs++
	job := fmt.Sprint("probe-", t.jobs)
	t.Kubectl("create", "job", job, "--image="+rig.BusyboxImage, "--", "true")
	t.Kubectl("wait", "job/"+job, "--for=condition=Complete", "--timeout=170s")
	for pod, before := range t.fetched {
		t.Eventually("more requests from "+pod, func() error {
			logs := t.TryKubectl("logs", pod)
			if _, when, failed := strings.Cut(logs.Stdout, "failed"); failed {
				t.T.Fatalf("a request of %s failed%.12s", pod, when)
			}
			if t.fetched[pod] = strings.Count(logs.Stdout, "fetched"); t.fetched[pod] <= before {
				return fmt.Errorf("it has made %d, and had made %d: %s", t.fetched[pod], before, logs.Stderr)
			}
			return nil
		})
		if restarts := t.Kubectl("get", pod, "--output=jsonpath={.status.containerStatuses[0].restartCount}"); restarts != "0" {
			t.T.Fatalf("%s has restarted %s times", pod, restarts)
		}
		total += t.fetched[pod]
	}
	return total
}
