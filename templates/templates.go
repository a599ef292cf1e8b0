// Package templates embeds the text that vmtopo starts from, so that it can be
// read here as plain files. It is not an API: the text changes between releases.
package templates

import "embed"

// Files holds this folder's templates by name.
//
//go:embed capture.sh domain.xml probe.sh prepare.service libvirt-hook.sh report.html
var Files embed.FS
