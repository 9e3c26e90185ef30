package apiserver

import (
	"context"
	"encoding/binary"
	"io"
	"net"

	"golang.org/x/net/dns/dnsmessage"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// SkipLookupOfNodeNames makes nodes/proxy work. Upstream first looks the node's
// name up in DNS, to refuse loopback and link-local targets, and offers no way
// to replace that step. The server's DNS doesn't know its tenant's nodes, and
// the answer is never dialled, so lookups on behalf of such a request get a
// placeholder. All other lookups go out as usual. It changes a global, so call
// it before anything else runs.
func SkipLookupOfNodeNames() {
	net.DefaultResolver.PreferGo = true
	net.DefaultResolver.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if info, ok := request.RequestInfoFrom(ctx); !ok || info.Resource != "nodes" || info.Subresource != "proxy" {
			return (&net.Dialer{}).DialContext(ctx, network, address)
		}
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			_ = answerWithPlaceholder(server) // the resolver reports a failure itself
		}()
		return client, nil
	}
}

// answerWithPlaceholder answers one query in DNS's stream framing.
func answerWithPlaceholder(conn io.ReadWriter) error {
	var length uint16
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return err
	}
	query := make([]byte, length)
	if _, err := io.ReadFull(conn, query); err != nil {
		return err
	}
	var message dnsmessage.Message
	if err := message.Unpack(query); err != nil {
		return err
	}
	message.Response, message.Authoritative, message.Additionals = true, true, nil
	for _, question := range message.Questions {
		if question.Type == dnsmessage.TypeA {
			message.Answers = append(message.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: [4]byte{192, 0, 2, 1}}, // reserved for documentation
			})
		}
	}
	answer, err := message.Pack()
	if err != nil {
		return err
	}
	_, err = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
	return err
}
