package snapshot

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Locate finds what a user named: a file, a folder or an S3 URL. For a folder,
// or a URL that ends with a slash, the name is empty.
func Locate(text string, s3 S3Config) (store Store, name string, err error) {
	switch {
	case strings.HasPrefix(text, s3Scheme):
		object, err := ParseS3URL(text)
		if err != nil {
			return nil, "", err
		}
		object.Key, name = path.Split(object.Key)
		bucket, err := s3.Bucket(object)
		return bucket, name, err
	case text == "" || strings.Contains(text, "://"):
		return nil, "", errors.New("want the name of a file, or s3://BUCKET/PATH")
	}
	if isFolder(text) {
		return Folder(text), "", nil
	}
	folder, name := filepath.Split(text)
	return Folder(filepath.Clean(folder)), name, nil
}

// LocateFolder is Locate for what must be a folder or a prefix.
func LocateFolder(text string, s3 S3Config) (Store, error) {
	if strings.HasPrefix(text, s3Scheme) && !strings.HasSuffix(text, "/") {
		text += "/"
	}
	store, _, err := Locate(text, s3)
	if _, isLocal := store.(Folder); isLocal && !isFolder(text) {
		return nil, errors.New(text + " is not a folder")
	}
	return store, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Open returns the content of the backup that a user named. "-" is the standard input.
func Open(ctx context.Context, text string, s3 S3Config) (io.ReadCloser, error) {
	if text == "-" {
		return os.Stdin, nil
	}
	store, name, err := Locate(text, s3)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, errors.New(text + " is a folder\nName one of the backups that `nacelle snapshot list` shows in it")
	}
	return store.Open(ctx, name)
}

// Cancellable returns a reader that fails once ctx ends, also while source is blocked, as a pipe may be.
func Cancellable(ctx context.Context, source io.Reader) io.ReadCloser {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer stop()
		_, err := io.Copy(writer, source)
		writer.CloseWithError(err)
	}()
	return reader
}
