package validate

import (
	"context"
	"errors"

	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Request is one use of the command.
type Request struct {
	Access
	Options
	EnvFile string // where to save guest.env; "" for nowhere
}

// Report finds the guest and validates it. With an error it still returns what was found until then, or nil for nothing.
// A check that failed is in the report, and is no error.
func Report(ctx context.Context, client libvirtd.Daemon, req Request) (*report.Report, error) {
	target, err := Find(ctx, client, req.Access)
	if err != nil {
		return nil, err
	}
	result, err := Run(ctx, target, req.Options)
	if len(result.Findings) == 0 {
		return nil, err
	}
	r := &report.Report{
		Command: "validate", Subject: target.Domain.Name, Findings: result.Findings,
		Verdict: string(result.Verdict), Conclusion: result.Conclusion, Exhibits: result.Exhibits, Stopped: err != nil,
	}
	if result.Env != nil && req.EnvFile != "" {
		err = errors.Join(err, atomicfile.Write(req.EnvFile, result.Env, 0o644))
	}
	return r, err
}
