package images

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	imageutils "k8s.io/kubernetes/test/utils/image"

	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// Conformance returns every image that upstream's conformance tests run, under
// the names that the suite asks for. A cluster also needs Pause and CoreDNS.
// The sample API server gets sampleArgs before the suite's own arguments.
func Conformance(t testing.TB, sampleArgs ...string) []Image {
	t.Helper()
	return append(suiteImages(t, busyboxRecipe(t).with(unpatchedShell(t))), sampleAPIServer(t, sampleArgs), etcd(t))
}

// ConformanceQuick is like Conformance, but leaves out what is slow to build and needed by few tests: the aggregator
// test's two images, and BusyBox's unpatched shell.
func ConformanceQuick(t testing.TB) []Image {
	t.Helper()
	return suiteImages(t, busyboxRecipe(t))
}

func suiteImages(t testing.TB, busybox recipe) []Image {
	t.Helper()
	toolbox := toolboxLayer(t)
	agnhost := agnhostRecipe(t, toolbox)
	var built []Image
	for _, r := range []recipe{
		agnhost,
		agnhost.named(imageutils.GetE2EImage(imageutils.AgnhostPrev)),
		pictureServer(t, agnhost, imageutils.Kitten, "kitten"),
		pictureServer(t, agnhost, imageutils.Nautilus, "nautilus"),
		busybox.named(imageutils.GetE2EImage(imageutils.BusyBox)),
		pauseRecipe(t).named(imageutils.GetE2EImage(imageutils.Pause)),
		{name: imageutils.GetE2EImage(imageutils.GlibcDnsTesting), layers: []blob{toolbox}, config: v1.Config{Cmd: []string{"bash"}}},
		nginxRecipe(t, toolbox),
		nonewprivsRecipe(t),
	} {
		built = append(built, r.build(t))
	}
	return built
}

// nonewprivsRecipe describes an image whose set-user-ID program prints its effective user.
func nonewprivsRecipe(t testing.TB) recipe {
	t.Helper()
	program := executable(upstream.Program{Name: "nnp", Package: "k8s.io/kubernetes/test/images/nonewprivs"}.Path(t))
	program.mode = 0o4755
	return recipe{
		name:   imageutils.GetE2EImage(imageutils.Nonewprivs),
		layers: []blob{tree{"/usr/local/bin/nnp": program}.layer(t)},
		config: v1.Config{Cmd: []string{"nnp"}},
	}
}

func sampleAPIServer(t testing.TB, args []string) Image {
	t.Helper()
	server := binaryRecipe(t, imageutils.GetE2EImage(imageutils.APIServer), upstream.SampleAPIServer(t), "/sample-apiserver")
	server.config.Entrypoint = append(server.config.Entrypoint, args...)
	return server.build(t)
}

func etcd(t testing.TB) Image {
	t.Helper()
	return FromBinary(t, imageutils.GetE2EImage(imageutils.Etcd), upstream.Etcd(t), "/usr/local/bin/etcd")
}
