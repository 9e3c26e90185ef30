package images

import (
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	imageutils "k8s.io/kubernetes/test/utils/image"

	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// Agnhost returns upstream's all-purpose test image, under the name that the
// end-to-end suite uses. Besides /agnhost it has BusyBox, bash, curl, dig,
// getent, ip, nslookup, ss and OpenBSD's nc.
func Agnhost(t testing.TB) Image {
	t.Helper()
	return agnhostRecipe(t, toolboxLayer(t)).build(t)
}

func agnhostRecipe(t testing.TB, toolbox blob) recipe {
	t.Helper()
	binary := upstream.Program{Name: "agnhost", Package: "k8s.io/kubernetes/test/images/agnhost"}.Path(t)
	files := tree{
		"/agnhost":   executable(binary),
		"/agnhost-2": symlink("agnhost"),
		"/uploads":   folder(0o755),

		// Porter serves TLS with these, and StatefulSet tests probe for the first.
		"/localhost.crt": upstreamFile(t, "agnhost/porter/localhost.crt"),
		"/localhost.key": upstreamFile(t, "agnhost/porter/localhost.key"),

		// Tests of supplemental groups look for this user and its second group.
		"/etc/passwd": textFile(basePasswd + "user-defined-in-image:x:1000:1000::/home:/bin/sh\n"),
		"/etc/group":  textFile(baseGroup + "user-defined-in-image:x:1000:\ngroup-defined-in-image:x:50000:user-defined-in-image\n"),
	}
	return recipe{
		name:   imageutils.GetE2EImage(imageutils.Agnhost),
		layers: []blob{toolbox, files.layer(t)},
		config: v1.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"}},
	}
}

// pictureServer is agnhost serving a picture of an animal, and a /data.json
// that names it.
func pictureServer(t testing.TB, agnhost recipe, id imageutils.ImageID, animal string) recipe {
	t.Helper()
	files := tree{}
	for _, name := range []string{"data.json", animal + ".jpg"} {
		files["/"+name] = upstreamFile(t, filepath.Join(animal, "html", name))
	}
	server := agnhost.named(imageutils.GetE2EImage(id)).with(files.layer(t))
	server.config.Cmd = []string{"test-webserver"}
	return server
}

// upstreamFile is a file that Kubernetes ships for its test images.
func upstreamFile(t testing.TB, name string) entry {
	t.Helper()
	return copyOf(filepath.Join(upstream.Kubernetes(t).Dir, "test", "images", name))
}
