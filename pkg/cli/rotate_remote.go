package cli

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/adminapi"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// remotePollPause is added between two questions about a rotation's progress, because each is a line in the audit log.
const remotePollPause = 750 * time.Millisecond

// errLockedOut means that a rotation has ended the kubeconfig with which it was being followed.
var errLockedOut = errors.New("the rotation has ended this kubeconfig's access")

// beforeRemoteRotation holds the warnings for the rotations that can lock out the user who starts them.
var beforeRemoteRotation = map[identity.Kind]string{
	identity.AdminAccess: "Every copy of the admin's kubeconfig stops working within seconds, and the API doesn't hand out the new one.\n" +
		whereAdminIs + ".",
	identity.CA: "Every kubeconfig from before this rotation stops working when the overlap ends. During the overlap, create users' " +
		"kubeconfigs again, and fetch the admin's.\n" + whereAdminIs + ".",
}

// rotateFromAfar starts a rotation through the API, and follows it if wait is set.
func rotateFromAfar(cmd *cobra.Command, srv target, request rotation.Request, wait bool) error {
	if warning, found := beforeRemoteRotation[request.Kind]; found {
		cmd.PrintErrln(warning)
		if !confirm(cmd) {
			return errors.New("nothing was rotated")
		}
	}
	return srv.withClient(func(client kubernetes.Interface) error {
		answer, err := adminapi.Rotate(cmd.Context(), client, request)
		if err != nil {
			return explainInterrupt(cmd, err, "the rotation may have begun; see `nacelle status`")
		}
		if answer.Resumed() {
			cmd.PrintErrf("A rotation of %s is already running\n", request.Kind)
		}
		if !wait {
			return nil
		}
		follower := &remoteRotation{cmd: cmd, server: srv, client: client, kind: request.Kind, answer: answer}
		err = followRotation(cmd.Context(), request.Kind, cmd.ErrOrStderr(), follower.poll)
		if errors.Is(err, errLockedOut) {
			cmd.PrintErrf("The rotation of %s has ended this kubeconfig's access, and goes on by itself. "+
				"To see how far it is, run `nacelle status` with a new kubeconfig\n", request.Kind)
			return nil
		}
		return err
	})
}

// remoteRotation is a rotation that the command follows through the API.
type remoteRotation struct {
	cmd    *cobra.Command
	server target
	client kubernetes.Interface
	kind   identity.Kind
	answer rotation.Answer
}

// poll asks for the rotation's progress. If the rotation has ended the client's access, it reads the kubeconfig again,
// which the user may have replaced. It returns errLockedOut if that doesn't help.
func (r *remoteRotation) poll() (adminapi.Progress, error) {
	ctx := r.cmd.Context()
	lifecycle.Sleep(ctx, remotePollPause)
	progress, err := adminapi.RotationProgress(ctx, r.client, r.kind, r.answer)
	if !r.isLockout(err) {
		return progress, err
	}
	err = r.server.withClient(func(client kubernetes.Interface) error {
		progress, err = adminapi.RotationProgress(ctx, client, r.kind, r.answer)
		r.client = client
		return err
	})
	if err != nil {
		return progress, errLockedOut
	}
	return progress, nil
}

// isLockout reports whether err is what this kind of rotation does to an old kubeconfig.
func (r *remoteRotation) isLockout(err error) bool {
	_, isUnknownCA := errors.AsType[*tls.CertificateVerificationError](err)
	switch r.kind {
	case identity.AdminAccess: // the admin's binding may be deleted before this replica refuses the certificate
		return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)
	case identity.CA:
		return apierrors.IsUnauthorized(err) || isUnknownCA
	case identity.ServiceAccountKey: // the kubeconfig may hold a token
		return apierrors.IsUnauthorized(err)
	default:
		return false
	}
}

// confirm asks a user at a terminal whether to go on. A script isn't asked.
func confirm(cmd *cobra.Command) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return true
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Go on? [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of the input means no
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		return answer == "y" || answer == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
