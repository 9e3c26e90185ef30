package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/backupconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// ErrNoBackup means that there is no scheduled backup to verify, as after a first start. That is not recorded as a failure.
var ErrNoBackup = errors.New("there is no scheduled backup yet")

// Scheduled verifies a running server's newest scheduled backup, and records the result in that server.
type Scheduled struct {
	Job
	// Keys must have the cluster's own identity.
	Keys backup.Keys
	// URL is where scheduled backups are copied to. It is zero if they aren't.
	URL backupconfig.S3URL
	S3  backupconfig.S3Config
}

// Verified describes a backup that has passed.
type Verified struct {
	Location string
	Manifest backup.Manifest
	Count
}

// opened is a backup that can be read. Its zero value stands for none.
type opened struct {
	location string
	takenAt  time.Time
	content  io.ReadCloser
}

// OnServer verifies the backup of the server that client is for. The process must exit afterwards.
func (s Scheduled) OnServer(ctx context.Context, client kubernetes.Interface) (Verified, error) {
	report, err := status.Fetch(ctx, client)
	if err != nil {
		return Verified{}, err
	}
	return s.run(ctx, client, report, func() (opened, error) { return download(ctx, client) })
}

// OnTenant is like OnServer, in a pod beside a tenant. Each of its replicas may hold the newest backup, so tenant.API must have
// the Service's DNS name, from which theirs follow.
func (s Scheduled) OnTenant(ctx context.Context, tenant Tenant) (Verified, error) {
	client, report, err := tenant.connect(ctx)
	if err != nil {
		return Verified{}, err
	}
	return s.run(ctx, client, report, func() (opened, error) {
		if len(report.Members) <= 1 {
			return download(ctx, client)
		}
		return s.downloadNewest(ctx, tenant, report.Members)
	})
}

func (s Scheduled) run(
	ctx context.Context, client kubernetes.Interface, report status.Report, fromVolume func() (opened, error),
) (verified Verified, err error) {
	newest, err := s.openInS3(ctx, report.Backups.S3)
	if err == nil && newest.content == nil {
		newest, err = fromVolume()
	}
	switch {
	case err == nil && newest.content == nil:
		return verified, ErrNoBackup
	case err == nil:
		defer newest.content.Close()
		if err := record(ctx, client, status.Attempt{}); err != nil {
			return verified, err
		}
		verified, err = s.verify(ctx, newest)
	}
	result := status.Attempt{Ended: true}
	if ctx.Err() != nil {
		result.Problem = "the attempt was interrupted, or took too long"
	} else if err != nil {
		result.Problem, _, _ = strings.Cut(err.Error(), "\n") // the next line is advice for someone who restores
	}
	return verified, errors.Join(err, record(ctx, client, result))
}

func (s Scheduled) verify(ctx context.Context, newest opened) (Verified, error) {
	fmt.Fprintln(s.Progress, "Verifying", newest.location)
	verified := Verified{Location: newest.location}
	reader, err := backup.NewReader(backup.Cancellable(ctx, newest.content), s.Keys)
	if err == nil {
		verified.Manifest = reader.Manifest
		verified.Count, err = s.Run(ctx, reader)
	}
	if err != nil {
		return verified, fmt.Errorf("%s: %w", newest.location, err)
	}
	return verified, nil
}

// openInS3 opens the newest backup in S3, if there is one. uploads is the server's status of them.
func (s Scheduled) openInS3(ctx context.Context, uploads *status.BackupDestination) (opened, error) {
	switch {
	case uploads == nil:
		return opened{}, nil
	case s.URL.Bucket == "":
		return opened{}, errors.New("the server copies its backups to S3, but the verification has no --snapshot-url\n" +
			"Give it the server's settings, for example with --config")
	}
	bucket, err := backup.NewBucket(s.S3, s.URL)
	if err != nil {
		return opened{}, err
	}
	entry, content, err := backup.OpenNewestScheduled(ctx, bucket, s.Keys.Own.ID)
	if err == nil && content == nil && uploads.Last != nil {
		err = fmt.Errorf("%s holds no scheduled backup of this cluster, although the server has uploaded one", bucket.Locate(""))
	}
	return opened{entry.Location, entry.Time, content}, err
}

// downloadNewest opens the newest of the backups on the replicas' volumes. It skips a replica that is down, unless the others have none.
func (s Scheduled) downloadNewest(ctx context.Context, tenant Tenant, members []status.Member) (newest opened, failure error) {
	service, domain, _ := strings.Cut(tenant.API.Host, ".")
	for _, member := range members {
		var own opened
		client, err := tenant.client(cluster.Endpoint{Host: member.Name + "." + service + "-peers." + domain, Port: cluster.DefaultPort})
		if err == nil {
			own, err = download(ctx, client)
		}
		if err != nil {
			failure = fmt.Errorf("replica %s: %w", member.Name, err)
			fmt.Fprintln(s.Progress, "Skipping", failure)
			continue
		}
		if own.location += " on " + member.Name; own.takenAt.After(newest.takenAt) {
			newest, own = own, newest
		}
		if own.content != nil {
			_ = own.content.Close() // nothing was read from it
		}
	}
	if newest.content != nil {
		return newest, nil
	}
	return newest, failure
}

// download opens the newest backup on a server's own volume.
func download(ctx context.Context, client kubernetes.Interface) (opened, error) {
	api := client.Discovery().RESTClient()
	httpClient := *api.(*rest.RESTClient).Client
	httpClient.Timeout = 0 // it covers the entire body
	url := api.Get().AbsPath(status.NewestBackupPath).Timeout(0).URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url.String(), nil)
	if err != nil {
		return opened{}, err
	}
	response, err := httpClient.Do(request) //nolint:bodyclose // the caller closes it
	if err != nil {
		return opened{}, err
	}
	if response.StatusCode == http.StatusOK {
		takenAt, _ := http.ParseTime(response.Header.Get("Last-Modified"))
		return opened{response.Header.Get(status.BackupNameHeader), takenAt, response.Body}, nil
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusNoContent:
		return opened{}, nil
	case http.StatusNotFound:
		return opened{}, errors.New("the server is of a release that has no scheduled verification")
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 300))
	return opened{}, fmt.Errorf("the server did not send its backup: %s: %s", response.Status, strings.TrimSpace(string(reason)))
}

// record tells the server of an attempt. It goes on for a while after ctx has ended, and while a server restarts.
func record(ctx context.Context, client kubernetes.Interface, attempt status.Attempt) error {
	body, err := json.Marshal(attempt)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
	defer cancel()
	for {
		err := client.Discovery().RESTClient().Post().AbsPath(status.VerificationPath).Body(body).Do(ctx).Error()
		if err == nil {
			return nil
		}
		if apierrors.IsNotFound(err) || !lifecycle.Sleep(ctx, time.Second) {
			return fmt.Errorf("can't record the verification in the server: %w", err)
		}
	}
}
