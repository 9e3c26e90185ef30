package snapshot

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"filippo.io/age"
)

// Backup is what Write makes one file of. It needs no running server.
type Backup struct {
	// Of the manifest, Write takes the time and the versions, and fills in the rest.
	Header
	// Database is etcd's file, without the checksum that etcd appends to a snapshot.
	Database     io.Reader
	DatabaseSize int64
}

// Write streams the backup to out, encrypted if there are recipients.
func (b Backup) Write(out io.Writer, recipients []age.Recipient) error {
	if b.DatabaseSize+sha256.Size > maxDatabase {
		return fmt.Errorf("the database has %s, and a backup holds at most %s", Bytes(b.DatabaseSize), Bytes(maxDatabase))
	}
	buffered := bufio.NewWriterSize(out, 256<<10)
	var plain io.Writer = buffered
	seal := func() error { return nil }
	if len(recipients) > 0 {
		encrypted, err := age.Encrypt(buffered, recipients...)
		if err != nil {
			return err
		}
		plain, seal = encrypted, encrypted.Close
	}
	compressed, _ := gzip.NewWriterLevel(plain, gzip.BestSpeed) // fails only for a wrong level
	archive := &archiveWriter{tar: tar.NewWriter(compressed), time: b.Manifest.TakenAt}
	if err := b.writeFiles(archive); err != nil {
		return err // without the endings, no reader takes it for whole
	}
	for _, finish := range []func() error{archive.tar.Close, compressed.Close, seal, buffered.Flush} {
		if err := finish(); err != nil {
			return err
		}
	}
	return nil
}

// Stream is Write for a consumer that reads. Closing the result stops the writing.
func (b Backup) Stream(recipients []age.Recipient) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(b.Write(writer, recipients)) }()
	return reader
}

func (b Backup) writeFiles(archive *archiveWriter) error {
	b.Manifest.Kind, b.Manifest.Format, b.Manifest.IdentityID = kind, format, b.Identity.ID
	b.Manifest.TakenAt = b.Manifest.TakenAt.UTC().Truncate(time.Second)
	manifest, manifestErr := json.MarshalIndent(b.Manifest, "", "  ")
	id, idErr := b.Identity.Encode()
	settings, settingsErr := json.MarshalIndent(b.Settings, "", "  ")
	if err := errors.Join(manifestErr, idErr, settingsErr); err != nil {
		return err
	}
	archive.addSmall(manifestFile, append(manifest, '\n'))
	archive.addSmall(identityFile, id)
	archive.addSmall(settingsFile, append(settings, '\n'))
	archive.add(databaseFile, b.DatabaseSize+sha256.Size, b.WriteDatabase)
	archive.addSmall(checksumsFile, archive.checksums)
	return archive.err
}

// WriteDatabase appends the hash that makes it the file that `etcdctl snapshot save` writes.
func (b Backup) WriteDatabase(out io.Writer) error {
	hash := sha256.New()
	if _, err := io.CopyN(io.MultiWriter(out, hash), b.Database, b.DatabaseSize); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		// Neither may be passed on: the S3 client takes both for the end of a whole file.
		return errors.New("the database broke off before its end")
	} else if err != nil {
		return err
	}
	_, err := out.Write(hash.Sum(nil))
	return err
}

// archiveWriter does nothing after its first error.
type archiveWriter struct {
	tar       *tar.Writer
	time      time.Time
	checksums []byte
	err       error
}

func (a *archiveWriter) add(name string, size int64, write func(io.Writer) error) {
	if a.err == nil {
		a.err = a.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: a.time.Truncate(time.Second)})
	}
	hash := sha256.New()
	if a.err == nil {
		a.err = write(io.MultiWriter(a.tar, hash))
	}
	a.checksums = append(a.checksums, checksumLine(name, hash.Sum(nil))...)
}

func (a *archiveWriter) addSmall(name string, content []byte) {
	a.add(name, int64(len(content)), func(out io.Writer) error {
		_, err := io.Copy(out, bytes.NewReader(content))
		return err
	})
}

// checksumLine is what sha256sum prints.
func checksumLine(name string, sum []byte) string { return fmt.Sprintf("%x  %s\n", sum, name) }
