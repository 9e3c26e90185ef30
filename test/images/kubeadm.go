package images

import (
	"path/filepath"
	"strings"
	"testing"
)

// ForKubeadm returns an image with the program at source in /usr/local/bin, as kubeadm's pods expect. It also has iptables
// for kube-proxy, and with that the C library's loader, which conda-forge's builds need.
func ForKubeadm(t testing.TB, name, program, source string) Image {
	t.Helper()
	own := tree{"/usr/local/bin/" + program: executable(source), "/tmp": folder(0o1777)}
	return recipe{name: name, layers: []blob{iptablesLayer(t), own.layer(t)}}.build(t)
}

// iptablesLayer holds iptables for nftables, with the extensions that it loads at run time.
func iptablesLayer(t testing.TB) blob {
	t.Helper()
	debian, files := unpackDebian(t, "iptables"), tree{}
	debian.addProgram(t, files, "xtables-nft-multi", "/usr/sbin/xtables-nft-multi")
	for _, name := range []string{"iptables", "ip6tables"} {
		for _, suffix := range []string{"", "-restore", "-save"} {
			files["/usr/sbin/"+name+suffix] = symlink("xtables-nft-multi")
		}
	}
	extensions, err := filepath.Glob(filepath.Join(debian.library(t, "xtables"), "*.so"))
	if err != nil {
		t.Fatal(err)
	}
	for _, extension := range extensions {
		debian.addLinked(t, files, extension, strings.TrimPrefix(extension, string(debian)))
	}
	return files.layer(t)
}
