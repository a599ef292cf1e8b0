package progress

import "bytes"

// Write lets a Log stand where an io.Writer is wanted. It takes whole lines.
func (l *Log) Write(lines []byte) (int, error) {
	l.Printf("%s", bytes.TrimSuffix(lines, []byte("\n")))
	return len(lines), nil
}
