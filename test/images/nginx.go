package images

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	imageutils "k8s.io/kubernetes/test/utils/image"
)

// One worker is enough: the garbage collector's tests start a hundred of these.
const nginxConfig = `
user www-data;
worker_processes 1;
pid /tmp/nginx.pid;
events {}
http {
    access_log /dev/stdout;
    server {
        listen 80;
        root /usr/share/nginx/html;
    }
}
`

func nginxRecipe(t testing.TB, toolbox blob) recipe {
	t.Helper()
	files := tree{
		"/etc/nginx/nginx.conf":            textFile(nginxConfig),
		"/usr/share/nginx/html/index.html": textFile("<h1>Welcome to nginx!</h1>\n"),
		"/var/lib/nginx":                   folder(0o755),
	}
	toolboxPackages(t).addProgram(t, files, "nginx", "/usr/sbin/nginx")
	return recipe{
		name:   imageutils.GetE2EImage(imageutils.Nginx),
		layers: []blob{toolbox, files.layer(t)},
		config: v1.Config{Cmd: []string{"nginx", "-e", "stderr", "-g", "daemon off;"}},
	}
}
