package pki

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"math/big"
	"time"
)

// serialSize is the largest size of a serial number that RFC 5280 allows.
const serialSize = 20

// newSerial returns a serial number that is the time of issue in 8 bytes, followed by 12 random ones. NotBefore can't
// tell whether a certificate is older than a revocation: it counts whole seconds, and issuers backdate it by different amounts.
func newSerial(now time.Time) *big.Int {
	serial := make([]byte, serialSize)
	rand.Read(serial)
	binary.BigEndian.PutUint64(serial, uint64(max(now.UnixNano(), 0)))
	return new(big.Int).SetBytes(serial)
}

// ExactIssueTime returns the time at which Certify issued cert. known is false for a certificate from another issuer,
// such as the CSR API or an earlier release.
func ExactIssueTime(cert *x509.Certificate) (issued time.Time, known bool) {
	if cert.SerialNumber.BitLen() > 8*serialSize {
		return time.Time{}, false
	}
	serial := cert.SerialNumber.FillBytes(make([]byte, serialSize))
	issued = time.Unix(0, int64(binary.BigEndian.Uint64(serial)))
	return issued, issued.Unix() == cert.NotBefore.Add(leafBackdate).Unix()
}

// Serial returns the certificate's serial number as `openssl x509 -serial` prints it.
func Serial(cert *x509.Certificate) string { return fmt.Sprintf("%X", cert.SerialNumber.Bytes()) }
