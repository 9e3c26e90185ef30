package backup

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

// Contents is everything that goes into a backup file. It can be assembled without a running server.
type Contents struct {
	// The caller sets the time, the versions and the flags in the manifest. Write fills in its other fields.
	Header
	// Database is etcd's database file, without the checksum that etcd appends to a snapshot.
	Database     io.Reader
	DatabaseSize int64
}

// Write streams the backup to out. It encrypts the backup if there are recipients.
func (c Contents) Write(out io.Writer, recipients []age.Recipient) error {
	if c.DatabaseSize+sha256.Size > maxDatabase {
		return fmt.Errorf("the database has %s, and a backup holds at most %s", Bytes(c.DatabaseSize), Bytes(maxDatabase))
	}
	return writeEncrypted(out, recipients, func(plain io.Writer) error {
		compressed, _ := gzip.NewWriterLevel(plain, gzip.BestSpeed) // fails only for an invalid level
		archive := &archiveWriter{tar: tar.NewWriter(compressed), time: c.Manifest.TakenAt}
		if err := c.writeFiles(archive); err != nil {
			return err // leave out the trailers, so that no reader mistakes the output for a complete backup
		}
		if err := archive.tar.Close(); err != nil {
			return err
		}
		return compressed.Close()
	})
}

// writeEncrypted passes what write writes on to out, and encrypts it if there are recipients. If write fails, the output
// is left incomplete.
func writeEncrypted(out io.Writer, recipients []age.Recipient, write func(plain io.Writer) error) error {
	buffered := bufio.NewWriterSize(out, 256<<10)
	var plain io.Writer = buffered
	finishEncryption := func() error { return nil }
	if len(recipients) > 0 {
		encrypted, err := age.Encrypt(buffered, recipients...)
		if err != nil {
			return err
		}
		plain, finishEncryption = encrypted, encrypted.Close
	}
	if err := write(plain); err != nil {
		return err
	}
	if err := finishEncryption(); err != nil {
		return err
	}
	return buffered.Flush()
}

// Stream returns a reader of what Write would write. Closing the reader stops the writing.
func (c Contents) Stream(recipients []age.Recipient) io.ReadCloser {
	return streamOf(c.Write, recipients)
}

func streamOf(write func(io.Writer, []age.Recipient) error, recipients []age.Recipient) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(write(writer, recipients)) }()
	return reader
}

func (c Contents) writeFiles(archive *archiveWriter) error {
	c.Manifest.Kind, c.Manifest.Format, c.Manifest.IdentityID = kind, format, c.Identity.ID
	c.Manifest.TakenAt = c.Manifest.TakenAt.UTC().Truncate(time.Second)
	manifest, manifestErr := json.MarshalIndent(c.Manifest, "", "  ")
	id, idErr := c.Identity.Encode()
	settings, settingsErr := json.MarshalIndent(c.Settings, "", "  ")
	if err := errors.Join(manifestErr, idErr, settingsErr); err != nil {
		return err
	}
	archive.addSmall(manifestFile, append(manifest, '\n'))
	archive.addSmall(identityFile, id)
	archive.addSmall(settingsFile, append(settings, '\n'))
	archive.add(databaseFile, c.DatabaseSize+sha256.Size, c.WriteDatabase)
	archive.addSmall(checksumsFile, archive.checksums)
	return archive.err
}

// WriteDatabase writes the database followed by its SHA-256 sum, which is the format of `etcdctl snapshot save`.
func (c Contents) WriteDatabase(out io.Writer) error {
	hash := sha256.New()
	_, err := io.CopyN(io.MultiWriter(out, hash), c.Database, c.DatabaseSize)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		// Don't return or wrap these errors, because the S3 client treats both as the normal end of a file.
		return errors.New("the database ended unexpectedly")
	} else if err != nil {
		return err
	}
	_, err = out.Write(hash.Sum(nil))
	return err
}

// archiveWriter adds files to a tar archive, and collects their checksums. After its first error it writes nothing
// more.
type archiveWriter struct {
	tar       *tar.Writer
	time      time.Time
	checksums []byte
	err       error
}

func (a *archiveWriter) add(name string, size int64, write func(io.Writer) error) {
	if a.err == nil {
		a.err = a.tar.WriteHeader(&tar.Header{
			Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: a.time.Truncate(time.Second),
		})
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

// checksumLine returns a line in the format of sha256sum.
func checksumLine(name string, sum []byte) string { return fmt.Sprintf("%x  %s\n", sum, name) }
