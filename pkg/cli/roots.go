package cli

import (
	// OIDC and S3 need public CAs, and the image has no file of them. A system's own take precedence.
	_ "golang.org/x/crypto/x509roots/fallback"
)
