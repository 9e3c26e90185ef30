//go:build kubernetes1.36

package apiserver

import (
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
)

func resolvesWebhooksEarly() bool { return false }

func builtInCodecs() serializer.CodecFactory { return legacyscheme.Codecs }
