package termtext

// Clip is [Line], cut to a length that fits into a message.
func Clip(s string) string {
	const most = 240
	runes := []rune(Line(s))
	if len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return string(runes)
}
