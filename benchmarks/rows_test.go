//go:build bench

package benchmarks

// row is one measure. A target bounds Nacelle ÷ stock: from above, or from below if more is better.
type row struct {
	title, unit  string
	target       float64
	moreIsBetter bool
	// noBaseline means that the target bounds Nacelle's own figure.
	noBaseline bool
}

// rows are in the order of the report.
var rows []row

func add(r row) row {
	rows = append(rows, r)
	return r
}

func plain(title, unit string) row { return add(row{title: title, unit: unit}) }

func atMost(target float64, title, unit string) row {
	return add(row{title: title, unit: unit, target: target})
}

func atLeast(target float64, title, unit string) row {
	return add(row{title: title, unit: unit, target: target, moreIsBetter: true})
}

func aloneAtMost(target float64, title, unit string) row {
	return add(row{title: title, unit: unit, target: target, noBaseline: true})
}

// requestRows are the latencies of one kind in the full tenant.
type requestRows struct{ get, list, listByLabel, watch row }

func requestsFor(kind string) requestRows {
	p99 := func(request string) row { return atMost(1, "Full tenant, "+kind+": "+request+", p99", "ms") }
	return requestRows{p99("get"), p99("list"), p99("list by label"), p99("watch delivery")}
}

var (
	firstStart   = atMost(0.23, "First start until a pod exists", "s")
	restart      = atMost(0.40, "Restart until a pod exists", "s")
	idleMemory   = atMost(0.33, "Idle memory", "MiB")
	idleCPU      = atMost(0.45, "Idle CPU", "mCPU")
	heartbeatCPU = atMost(0.60, "Idle CPU with 10 nodes", "mCPU")
	idleWrites   = atMost(0.30, "Idle disk writes", "KiB/min")
	peakMemory   = atMost(0.50, "Peak memory, 3,000 pods", "MiB")
	podRate      = atLeast(1.5, "Pods created and scheduled", "per s")
	writeRate    = atLeast(1.73, "API writes", "per s")
	writeP99     = atMost(1, "Write, p99", "ms")
	getP99       = atMost(1, "Get, p99", "ms")
	listP99      = atMost(1, "List of 512, p99", "ms")

	// In the rows of the highest memory, stock's figure is its memory after 5 minutes, not its own highest.
	fullMemory     = atMost(0.30, "Full tenant: memory", "MiB")
	fullHighest    = atMost(0.35, "Full tenant: highest memory, against stock's usual", "MiB")
	replicaMemory  = atMost(0.35, "Full tenant: largest of three replicas", "MiB")
	replicaHighest = atMost(0.35, "Full tenant: highest of a replica, against stock's usual", "MiB")
	fullRestart    = atMost(0.30, "Full tenant: restart until a pod exists", "s")
	secretRequests = requestsFor("Secrets")
	customRequests = requestsFor("custom resources")
	podRequests    = requestsFor("pods")

	emptiedMemory  = plain("Full tenant: memory after everything is deleted", "MiB")
	podCPU         = plain("CPU for each pod, until all run", "ms")
	usedMemory     = plain("Idle memory after an apply, a CRD and a policy", "MiB")
	firstOpenAPIV3 = plain("First `kubectl explain`", "ms")
	firstOpenAPIV2 = plain("First `kubectl explain` from OpenAPI v2", "ms")
	firstApply     = plain("First server-side apply of a kind", "ms")
	firstCRD       = plain("First CRD, until it takes an object", "ms")
	firstPolicy    = plain("First admission policy, until it is type-checked", "ms")

	emptiedRatio      = aloneAtMost(1.25, "Memory after the full tenant is deleted ÷ an empty server's", "ratio")
	tenfoldRatio      = aloneAtMost(10, "Extra memory of ten times the objects ÷ the full tenant's", "ratio")
	tenfoldMemory     = plain("Memory with ten times the full tenant's objects", "MiB")
	smallestReplica   = plain("Full tenant: smallest of three replicas", "MiB")
	density           = plain("Idle tenants, with 20 running", "per GiB")
	sidecarMemory     = plain("The sidecar's memory", "MiB")
	agentMemory       = plain("The agent's memory, without kubelet and kube-proxy", "MiB")
	definitionsMemory = plain("Memory with 200 CRDs", "MiB")
	joinToReady       = plain("`nacelle join` until Ready", "s")
	helmInstall       = plain("`helm install` until ready", "s")
	tunnelThroughput  = plain("Download from a pod, through the tunnel", "MiB/s")
	directThroughput  = plain("Download from a pod, with `--tunnel=false`", "MiB/s")
	tunnelLatency     = plain("Request to a pod, through the tunnel", "ms")
	directLatency     = plain("Request to a pod, with `--tunnel=false`", "ms")
	scaleNodesMemory  = plain("1,000 nodes: memory before the pods", "MiB")
	scalePeakMemory   = plain("1,000 nodes: peak memory, 30,000 pods", "MiB")
	scalePodRate      = plain("1,000 nodes: pods created and scheduled", "per s")
	scalePodCPU       = plain("1,000 nodes: CPU for each pod", "ms")
	scaleAfterMemory  = plain("1,000 nodes: memory 3 minutes after the pods are gone", "MiB")

	throughputNoPolicy   = plain("Pod to pod, with no NetworkPolicy", "MiB/s")
	throughputPolicies   = plain("Pod to pod, with 100 NetworkPolicies", "MiB/s")
	connectionsNoPolicy  = plain("New connections between two pods, with no NetworkPolicy", "per s")
	connectionsPolicies  = plain("New connections between two pods, with 100 NetworkPolicies", "per s")
	serverAddonsOff      = plain("Idle memory with one worker, and the four add-ons off", "MiB")
	serverAddonsOn       = plain("Idle memory with one worker, and the four add-ons on", "MiB")
	serverOwnMetrics     = plain("Idle memory with one worker, the four add-ons off, and the user's own metrics-server", "MiB")
	serverThreeAddons    = plain("Idle memory with one worker, and all add-ons on but metrics-server", "MiB")
	tenantAddonsOff      = plain("The chart's server with one worker, and the four add-ons off", "MiB")
	tenantAddonsOn       = plain("The chart's server with one worker, and the four add-ons on", "MiB")
	sidecarAddonsOff     = plain("Its sidecar, with the four add-ons off", "MiB")
	sidecarAddonsOn      = plain("Its sidecar, with the four add-ons on", "MiB")
	emptyAddonsOff       = plain("Idle memory with no worker, and the four add-ons off", "MiB")
	emptyAddonsOn        = plain("Idle memory with no worker, and the four add-ons on", "MiB")
	agentAddonsOff       = plain("The agent's memory with the four add-ons off", "MiB")
	agentAddonsOn        = plain("The agent's memory with the four add-ons on", "MiB")
	agentPolicyOff       = plain("The agent's memory with `--network-policy=false`", "MiB")
	agentNoPolicy        = plain("The agent's memory with no NetworkPolicy", "MiB")
	agentPolicies        = plain("The agent's memory with 100 NetworkPolicies", "MiB")
	agentPoliciesAndPods = plain("The agent's memory with 100 NetworkPolicies and 3,000 pods", "MiB")
)
