package upgradecheck

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
)

// Fetch asks a server for its Report. For a server that has none, it finds out what it can through the Kubernetes API.
func Fetch(ctx context.Context, client kubernetes.Interface) (Report, error) {
	result := client.Discovery().RESTClient().Get().AbsPath(Path).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return inspect(ctx, client)
	} else if err != nil {
		return Report{}, err
	}
	data, _ := result.Raw()
	var report Report
	if err := json.Unmarshal(data, &report); err != nil {
		return Report{}, fmt.Errorf("reading the server's upgrade check: %w", err)
	}
	if report.Next == 0 {
		return Report{}, fmt.Errorf("the server's answer at %s is not an upgrade check", Path)
	}
	return report, nil
}
