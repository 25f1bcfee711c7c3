package report

import "testing"

func TestTextIsCutByColumnsAndBetweenCharacters(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{cutEnd("日本語です", 6), "日本…"},
		{cutEnd("⌚⌚⌚", 5), "⌚⌚…"},
		{cutEnd("🇯🇵🇫🇷🇩🇪", 4), "🇯🇵…"},
		{cutEnd("e\u0301e\u0301e\u0301", 2), "e\u0301…"},
		{cutPath("店/かご/値段.go", 9), "…/値段.go"},
		{cutPath("店/かご/値段.go", 7), "値段.go"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
