// Package base groups the plumbing, which knows nothing of GPUs and imports
// nothing of ours from outside this group.
//
// Start at input, through which every file is read, and at exit, which gives an
// error its exit status.
package base
