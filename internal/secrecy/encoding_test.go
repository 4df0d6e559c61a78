package secrecy_test

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

func toBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestASecretIsFoundAtAnyLengthUnderAnyEncodings(t *testing.T) {
	encoders := []func(string) string{
		url.QueryEscape, url.PathEscape, toBase64,
		func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) },
		func(text string) string { return string(lo.Must(json.Marshal(map[string]string{"k": text}))) },
	}
	random, letters := rand.New(rand.NewPCG(1, 2)), []rune(`aZ7 /+%"\<&é🔑?~`+"\n")
	for range 500 {
		secret := ""
		for range 1 + random.IntN(12) {
			secret += string(letters[random.IntN(len(letters))])
		}
		text := secret
		for range random.IntN(4) {
			text = encoders[random.IntN(len(encoders))](strings.Repeat("x", random.IntN(4)) + text + ";")
		}
		require.True(t, secrecy.Set{secret}.In("see "+text), "%q in %q", secret, text)
	}
	require.False(t, secrecy.Set{"Zq7x9"}.In("postgres://app:other%20one@db/"+toBase64("Zq7x8")))
}

func TestAnEncodedSecretIsMasked(t *testing.T) {
	const secret = `c0rrect/h"orse@stäple (1)`
	mask := secrecy.OfConfig(secret).Masker()
	for _, whole := range []string{
		"c0rrect%2Fh%22orse%40st%C3%A4ple+%281%29", "c0rrect/h%22orse%40st%C3%A4ple%20%281%29", "c0rrect%2Fh%22orse%40st%C3%A4ple%20(1)",
		`c0rrect/h\"orse@stäple (1)`, `c0rrect/h\"orse@st\u00e4ple (1)`, toBase64(secret),
	} {
		require.Equal(t, "a [secret] b", mask("a "+whole+" b"))
	}
	for _, user := range []string{"me:", "you:", "they:"} {
		require.Regexp(t, `^.{4,7}\[secret\].{1,6}$`, mask(toBase64(user+secret+"!")))
	}
}
