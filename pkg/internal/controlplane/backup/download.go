package backup

import (
	"bytes"
	"errors"
	"io"

	"filippo.io/age"
)

// Download is an unencrypted backup that a server is sending. It is passed on byte for byte, so that it keeps the fields
// that only the server's version knows, and its checksums are verified on the way.
type Download struct {
	Header
	reader   *Reader
	progress io.Writer
	// start holds what was read to get the header.
	start bytes.Buffer
	// copy gets every byte that is read: first it is start, and then the destination.
	copy struct{ io.Writer }
}

// NewDownload reads the backup's header from source. Write reports how far it has got to progress.
func NewDownload(source io.Reader, progress io.Writer) (*Download, error) {
	d := &Download{progress: progress}
	d.copy.Writer = &d.start
	reader, err := NewReader(io.TeeReader(source, &d.copy), Keys{})
	d.reader, d.Header = reader, reader.Header
	return d, explainCut(err)
}

// Write copies the backup to out, and encrypts it if there are recipients. It can be called only once.
func (d *Download) Write(out io.Writer, recipients []age.Recipient) error {
	return writeEncrypted(out, recipients, func(plain io.Writer) error {
		if _, err := d.start.WriteTo(plain); err != nil {
			return err
		}
		d.copy.Writer = plain
		return explainCut(d.reader.Extract(NewProgress(d.progress, "Saving", d.reader.DatabaseSize)))
	})
}

// Stream returns a reader of what Write would write. Closing the reader stops the writing.
func (d *Download) Stream(recipients []age.Recipient) io.ReadCloser {
	return streamOf(d.Write, recipients)
}

func explainCut(err error) error {
	if errors.Is(err, errTruncated) {
		return errors.New("the download was interrupted: the server stopped sending\nSee `nacelle status`, and save again")
	}
	return err
}
