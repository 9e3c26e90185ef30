package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// partSize is the memory that an upload takes. S3 allows 10,000 parts of at least 5 MiB.
const partSize = 8 << 20

// Bucket is a Store at a prefix in S3.
type Bucket struct {
	client *minio.Client
	prefix S3URL
}

// Locate implements Store.
func (b *Bucket) Locate(name string) string { return b.prefix.String() + name }

// Put implements Store.
func (b *Bucket) Put(ctx context.Context, name string, content io.Reader) error {
	// The client removes a broken upload's parts under the same context, so that one ends a little later.
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(3*time.Second, cancel) })()
	cancellable := Cancellable(ctx, content)
	defer cancellable.Close()
	source := &watchedReader{Reader: cancellable}
	_, err := b.client.PutObject(lingering, b.prefix.Bucket, b.prefix.Key+name, source, -1, minio.PutObjectOptions{PartSize: partSize, SendContentMd5: true})
	if source.err != nil {
		return source.err
	}
	return b.explain("write", name, err)
}

// Open implements Store.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	content, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.prefix.Bucket, b.prefix.Key+name, minio.GetObjectOptions{})
	return content, b.explain("read", name, err)
}

// Delete implements Store.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	return b.explain("delete", name, b.client.RemoveObject(ctx, b.prefix.Bucket, b.prefix.Key+name, minio.RemoveObjectOptions{}))
}

// List implements Store.
func (b *Bucket) List(ctx context.Context) ([]Entry, error) {
	var found entries
	for object := range b.client.ListObjectsIter(ctx, b.prefix.Bucket, minio.ListObjectsOptions{Prefix: b.prefix.Key}) {
		if object.Err != nil {
			return nil, b.explain("list", "", object.Err)
		}
		found.add(b, strings.TrimPrefix(object.Key, b.prefix.Key), object.Size, object.LastModified)
	}
	return found.oldestFirst(), ctx.Err()
}

func (b *Bucket) explain(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	hint := "Check --s3-endpoint, and that the service is up"
	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchBucket:
		hint = "Make the bucket, or name another"
	case minio.NoSuchKey:
		hint = "See what is there with `nacelle snapshot list " + b.prefix.String() + "`"
	case minio.AccessDenied, "InvalidAccessKeyId", "SignatureDoesNotMatch":
		hint = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and their rights to the bucket"
	}
	if unanswered, ok := errors.AsType[*url.Error](err); ok {
		err = unanswered.Err
	}
	// A proxy may answer with a whole page.
	return fmt.Errorf("can't %s %s: %.300s\n%s", verb, b.Locate(name), strings.Join(strings.Fields(err.Error()), " "), hint)
}
