package apiserver

import (
	"net/http"
	"path"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// How many copies of the stored bytes a request may hold at once.
const (
	readCopies  = 4  // etcd's, the wire's, the decoded object and the answer
	wholeCopies = 8  // an answer that is built in one piece, in a buffer that doubles
	writeCopies = 12 // old and new, in each API version, for field management, and in raft
	yamlCopies  = 24 // by way of JSON and a tree of maps
)

// largestBody is upstream's limit, assumed of a body that doesn't state its length.
const largestBody = 3 << 20

// Store is what the API server asks etcd before it lets a request in.
type Store interface {
	// Size returns the bytes under a key, or under a prefix that ends in a slash, and those of the largest object.
	Size(key string) (total, largest int64)
	// MemoryShortage says why no more objects fit into memory, or returns nil.
	MemoryShortage() error
}

// cost is a request's estimated use of memory.
type cost struct {
	// stored is the size of what it reads or writes.
	stored, copies int64
	// isNew marks an apply that would make its object.
	isNew bool
	// addsLittle marks a change that leaves an object about as large as it was.
	addsLittle bool
}

func (c cost) bytes() int64 { return c.stored * c.copies }

type estimator struct {
	store Store
	// folder names where etcd keeps a built-in resource.
	folder func(schema.GroupResource) string
}

func (e estimator) estimate(r *http.Request, info *request.RequestInfo) cost {
	total, largest := e.size(info)
	switch info.Verb {
	case "list", "deletecollection":
		query := r.URL.Query()
		limit, _ := strconv.ParseInt(query.Get("limit"), 10, 32)
		// A selector may read any number of objects to fill a page, and version 0 ignores the limit.
		if limit > 0 && info.Verb == "list" && query.Get("labelSelector")+query.Get("fieldSelector") == "" && query.Get("resourceVersion") != "0" {
			total = min(total, limit*largest)
		}
		return cost{stored: total, copies: answerCopies(r)}
	case "get":
		return cost{stored: largest, copies: answerCopies(r)}
	}
	body := min(r.ContentLength, largestBody)
	if body < 0 {
		body = largestBody
	}
	addsLittle := total > 0 && (info.Verb == "patch" && body <= smallObject || info.Verb == "update" && body <= largest+smallObject)
	if info.Name != "" {
		body = max(body, largest)
	}
	write, format := cost{stored: body, copies: max(writeCopies, answerCopies(r)), addsLittle: addsLittle}, r.Header.Get("Content-Type")
	if strings.Contains(format, "yaml") {
		write.copies = yamlCopies
	}
	write.isNew = total == 0 && strings.Contains(format, "apply-patch")
	return write
}

func (e estimator) size(info *request.RequestInfo) (total, largest int64) {
	namespace := info.Namespace
	if info.Resource == "namespaces" {
		namespace = ""
	}
	// Custom resources are kept under their group.
	for _, folder := range []string{path.Join(info.APIGroup, info.Resource), e.folder(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource})} {
		key := path.Join("/registry", folder, namespace, info.Name)
		if info.Name == "" {
			key += "/"
		} else if namespace == "" && info.Verb == "list" { // the name may be in any namespace
			key = path.Join("/registry", folder) + "/"
		}
		if total, largest = e.store.Size(key); total > 0 {
			break
		}
	}
	return total, largest
}

// answerCopies follows upstream, which writes JSON and protobuf item by item unless it indents them.
func answerCopies(r *http.Request) int64 {
	accepted, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
	indented, err := strconv.ParseBool(r.URL.Query().Get("pretty"))
	if agent := r.UserAgent(); err != nil {
		indented = strings.HasPrefix(agent, "curl") || strings.HasPrefix(agent, "Wget") || strings.HasPrefix(agent, "Mozilla/5.0")
	}
	switch {
	case strings.Contains(accepted, "yaml"):
		return yamlCopies
	case indented || r.URL.Query().Get("includeObject") == "Object":
		return wholeCopies
	}
	return readCopies
}
