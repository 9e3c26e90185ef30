package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
)

const (
	s3Scheme = "s3://"
	// s3Silence is how long a connection may carry nothing in either direction.
	s3Silence = 20 * time.Second
)

// S3Config says how S3 is reached. Credentials are no setting, so that they stay out of command lines and ConfigMaps.
type S3Config struct {
	Endpoint url.URL
	Region   string
}

// Declare ties the settings to set.
func (c *S3Config) Declare(set *config.Set) {
	config.Value(set, &c.Endpoint, "s3-endpoint", "", "`URL` of the S3 service; credentials come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or ~/.aws/credentials", parseS3Endpoint)
	config.Value(set, &c.Region, "s3-region", "", "the bucket's `region` (default: ask the service)", config.Text)
}

// parseS3Endpoint doesn't repeat the text, which may hold a password.
func parseS3Endpoint(text string) (url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" ||
		parsed.User != nil || strings.Trim(parsed.Path, "/") != "" || parsed.RawQuery != "" || parsed.Fragment != "" {
		return url.URL{}, errors.New("want https://HOST[:PORT] or http://HOST[:PORT], with no bucket and no credentials")
	}
	return url.URL{Scheme: parsed.Scheme, Host: parsed.Host}, nil
}

// S3URL is s3://BUCKET/KEY, where the key may be a prefix, or empty.
type S3URL struct{ Bucket, Key string }

// ParseS3URL takes the key as it is written, as the aws command does.
func ParseS3URL(text string) (S3URL, error) {
	rest, isS3 := strings.CutPrefix(text, s3Scheme)
	bucket, key, _ := strings.Cut(rest, "/")
	if _, err := config.Text(key); !isS3 || err != nil || s3utils.CheckValidBucketNameStrict(bucket) != nil ||
		key != "" && s3utils.CheckValidObjectName(key) != nil || strings.Contains("/"+key, "//") {
		return S3URL{}, errors.New("want s3://BUCKET/PATH, with a bucket's name in lower case and no credentials")
	}
	return S3URL{bucket, key}, nil
}

func (u S3URL) String() string { return s3Scheme + u.Bucket + "/" + u.Key }

// Bucket returns the store at a prefix. It dials nothing.
func (c S3Config) Bucket(prefix S3URL) (*Bucket, error) {
	if c.Endpoint.Host == "" {
		return nil, fmt.Errorf("%s needs --s3-endpoint, such as https://s3.eu-west-1.amazonaws.com", prefix)
	}
	secure := c.Endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.DialContext = dialWithSilenceLimit
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	client, err := minio.New(c.Endpoint.Host, &minio.Options{
		Creds: keys, Secure: secure, Region: cmp.Or(c.Region, os.Getenv("AWS_REGION")), Transport: transport, MaxRetries: 2,
	})
	if err != nil {
		return nil, fmt.Errorf("--s3-endpoint: %w", err)
	}
	if prefix.Key != "" && !strings.HasSuffix(prefix.Key, "/") {
		prefix.Key += "/"
	}
	return &Bucket{client: client, prefix: prefix}, nil
}

func dialWithSilenceLimit(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

// impatientConn fails a transfer that stalls, and lets a slow one take as long as it needs.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(buffer []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(s3Silence)) // fails only if Read will
	return c.Conn.Read(buffer)
}

func (c impatientConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(s3Silence)) // fails only if Write will
	return c.Conn.Write(data)
}
