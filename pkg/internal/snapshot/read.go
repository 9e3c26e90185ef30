package snapshot

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
)

var (
	errForeign   = errors.New("the file is not a Nacelle backup\nName one that `nacelle snapshot save` or the schedule wrote")
	errTruncated = errors.New("the backup is truncated\nCopy it again, or use another")
)

func damaged(cause error) error {
	if errors.Is(cause, io.ErrUnexpectedEOF) || errors.Is(cause, io.EOF) {
		return errTruncated
	}
	return fmt.Errorf("the backup is damaged: %s\nCopy it again, or use another", strings.ReplaceAll(cause.Error(), "\n", "; "))
}

// Reader reads a backup in one pass. Until Extract has succeeded, no checksum has been compared.
type Reader struct {
	Header
	// DatabaseSize is that of the etcd snapshot, which is all that Extract writes.
	DatabaseSize int64

	source *watchedReader
	// expanded bounds what the compression may expand to.
	expanded  *io.LimitedReader
	tar       *tar.Reader
	checksums []string
}

// NewReader reads up to the database.
func NewReader(source io.Reader, keys Keys) (*Reader, error) {
	r := &Reader{source: &watchedReader{Reader: source}}
	return r, r.explain(r.readHeader(keys))
}

// explain keeps a failing disk or network from being reported as a damaged backup.
func (r *Reader) explain(err error) error {
	if err != nil && r.source.err != nil {
		return fmt.Errorf("reading the backup: %w", r.source.err)
	}
	return err
}

func (r *Reader) readHeader(keys Keys) error {
	plain, err := keys.decrypt(bufio.NewReaderSize(r.source, 64<<10))
	if err != nil {
		return err
	}
	start, err := plain.Peek(2)
	switch {
	case err != nil:
		return damaged(err)
	case string(start) != "\x1f\x8b":
		return errForeign
	}
	compressed, err := gzip.NewReader(plain)
	if err != nil {
		return damaged(err)
	}
	r.expanded = &io.LimitedReader{R: compressed, N: 5 * maxSmallFile}
	r.tar = tar.NewReader(r.expanded)

	manifest, err := r.readSmall(manifestFile)
	if err != nil {
		return err
	}
	if r.Manifest, err = parseManifest(manifest); err != nil {
		return err
	}
	id, err := r.readSmall(identityFile)
	if err != nil {
		return err
	}
	if r.Identity, err = identity.Decode(id); err != nil {
		return fmt.Errorf("can't use the identity in the backup: %w", err)
	}
	if r.Identity.ID != r.Manifest.IdentityID {
		return damaged(errors.New("its identity is not the one that its manifest names"))
	}
	settings, err := r.readSmall(settingsFile)
	if err != nil {
		return err
	}
	if r.Settings, err = parseSettings(settings); err != nil {
		return damaged(err)
	}
	r.DatabaseSize, err = r.next(databaseFile, maxDatabase)
	r.expanded.N += r.DatabaseSize
	return err
}

// next accepts only the file that the format has in this place. So no name in an archive ever becomes a path.
func (r *Reader) next(name string, limit int64) (size int64, err error) {
	entry, err := r.tar.Next()
	switch {
	case name == manifestFile && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.EOF) || err == nil && entry.Name != name):
		return 0, errForeign
	case errors.Is(err, io.EOF):
		return 0, damaged(fmt.Errorf("%s is missing", name))
	case err != nil:
		return 0, damaged(err)
	case entry.Name != name:
		return 0, damaged(fmt.Errorf("it holds %.100q where %s belongs", entry.Name, name))
	case entry.Typeflag != tar.TypeReg:
		return 0, damaged(fmt.Errorf("%s is not a plain file", name))
	case entry.Size > limit:
		return 0, damaged(fmt.Errorf("%s expands to %s, and the limit is %s", name, Bytes(entry.Size), Bytes(limit)))
	}
	return entry.Size, nil
}

func (r *Reader) readSmall(name string) ([]byte, error) {
	if _, err := r.next(name, maxSmallFile); err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err := r.copy(name, &content)
	return content.Bytes(), err
}

func (r *Reader) copy(name string, out io.Writer) error {
	hash, content := sha256.New(), &watchedReader{Reader: r.tar}
	if _, err := io.Copy(io.MultiWriter(out, hash), content); content.err != nil {
		return damaged(content.err)
	} else if err != nil {
		return err
	}
	r.checksums = append(r.checksums, checksumLine(name, hash.Sum(nil)))
	return nil
}

// Extract writes the etcd snapshot to out, and then checks the whole backup.
func (r *Reader) Extract(out io.Writer) error {
	err := r.copy(databaseFile, out)
	if err == nil {
		err = r.checkEnd()
	}
	return r.explain(err)
}

func (r *Reader) checkEnd() error {
	found := r.checksums
	listed, err := r.readSmall(checksumsFile)
	if err != nil {
		return err
	}
	for _, line := range found {
		if !slices.Contains(strings.SplitAfter(string(listed), "\n"), line) {
			return damaged(fmt.Errorf("the checksum of %s is wrong", strings.Fields(line)[1]))
		}
	}
	if entry, err := r.tar.Next(); err == nil {
		return damaged(fmt.Errorf("it holds %.100q after its last file", entry.Name))
	} else if !errors.Is(err, io.EOF) {
		return damaged(err)
	}
	// gzip and age each check their own ending.
	if _, err := io.Copy(io.Discard, r.expanded); err != nil {
		return damaged(err)
	}
	if r.expanded.N == 0 {
		return damaged(fmt.Errorf("beside the database it expands past the limit of %s", Bytes(5*maxSmallFile)))
	}
	return nil
}

// watchedReader remembers its reader's failure, which the layers above may reword or take for another's.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(buffer []byte) (int, error) {
	n, err := w.Reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}
