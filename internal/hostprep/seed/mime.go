package seed

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/input"
)

// mimePart is a part of a message that holds no further parts.
type mimePart struct {
	mediaType, text string
}

const maxMIMEDepth = 10

var (
	mimeStart = regexp.MustCompile(`(?i)^(content-[a-z-]+:|mime-version:|from )`)
	// These are the parts that cloud-init unpacks.
	gzipType = regexp.MustCompile(`^application/(x-)?(gzip|gunzip|compress)`)
)

func checkMIME(text string) error {
	// Python's email package may write the "From " line of a mailbox first.
	if strings.HasPrefix(text, "From ") {
		_, text, _ = strings.Cut(text, "\n")
	}
	const makeAnew = "make it anew with 'cloud-init devel make-mime'"
	message, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return errors.New("its MIME headers are broken; " + makeAnew)
	}
	if message.Header.Get("MIME-Version") == "" {
		return errors.New("cloud-init would ignore it; add the header 'MIME-Version: 1.0'")
	}
	parts, err := readParts(textproto.MIMEHeader(message.Header), message.Body, maxMIMEDepth)
	if err != nil {
		return fmt.Errorf("it is not valid MIME: %w; %s", err, makeAnew)
	}
	// A handler of the user's own may take parts of any type.
	hasHandler := slices.ContainsFunc(parts, func(part mimePart) bool {
		return part.mediaType == "text/part-handler" || headerOf(part.text) == partHandlerHeader
	})
	for i, part := range parts {
		if err := part.check(hasHandler); err != nil {
			return fmt.Errorf("part %d: %w", i+1, err)
		}
	}
	return nil
}

func readParts(header textproto.MIMEHeader, body io.Reader, depth int) ([]mimePart, error) {
	mediaType, parameters, err := mime.ParseMediaType(cmp.Or(header.Get("Content-Type"), "text/plain"))
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(mediaType, "multipart/") {
		if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
			body = base64.NewDecoder(base64.StdEncoding, body)
		}
		text, err := input.Read(body)
		return []mimePart{{mediaType, string(text)}}, err
	}
	if depth == 0 {
		return nil, fmt.Errorf("its parts nest more than %d deep", maxMIMEDepth)
	}
	var parts []mimePart
	reader := multipart.NewReader(body, parameters["boundary"])
	for {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) && len(parts) > 0 {
			return parts, nil
		}
		if err != nil {
			return nil, errors.New("a boundary or the headers of a part are missing or broken")
		}
		inner, err := readParts(part.Header, part, depth-1)
		// Hand-written messages often lack the closing boundary, and cloud-init does without it.
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return append(parts, inner...), nil
		}
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
}

func (p mimePart) check(hasHandler bool) error {
	if p.text == "" {
		return nil
	}
	switch p.mediaType {
	case "text/cloud-config":
		return checkCloudConfig(p.text)
	case "text/cloud-config-archive":
		return checkArchive(p.text)
	case "text/plain", "text/x-not-multipart", "text/x-shellscript", "text/jinja2":
		return checkByHeader(p.text)
	case "text/cloud-boothook", "text/cloud-config-jsonp", "text/part-handler",
		"text/x-include-url", "text/x-include-once-url",
		"text/x-shellscript-per-boot", "text/x-shellscript-per-instance", "text/x-shellscript-per-once":
		return nil
	}
	if gzipType.MatchString(p.mediaType) {
		return checkByHeader(p.text)
	}
	if hasHandler {
		return nil
	}
	return fmt.Errorf("cloud-init ignores the type %s; use text/cloud-config or text/x-shellscript", p.mediaType)
}
