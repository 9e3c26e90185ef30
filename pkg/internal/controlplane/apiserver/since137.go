//go:build !kubernetes1.36

package apiserver

import (
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
)

// resolvesWebhooksEarly reports whether upstream puts the address of a webhook's Service into the request.
// Otherwise it resolves the Service only when it dials.
func resolvesWebhooksEarly() bool {
	return feature.DefaultFeatureGate.Enabled(features.WebhookRoundTripLoadBalancing)
}

// builtInCodecs returns the encodings in which built-in kinds are served.
func builtInCodecs() serializer.CodecFactory {
	if feature.DefaultFeatureGate.Enabled(features.CBORServingAndStorage) {
		return serializer.NewCodecFactory(legacyscheme.Scheme, serializer.WithSerializer(cbor.NewSerializerInfo))
	}
	return legacyscheme.Codecs
}
