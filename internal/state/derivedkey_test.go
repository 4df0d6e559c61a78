package state

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
)

func TestACachedKeyIsPulumisAndOpensOnlyWithItsPassphrase(t *testing.T) {
	keyring, phrase := &Keyring{cache: t.TempDir()}, rand.Text()+rand.Text()
	entries := func() []string { return lo.Must(filepath.Glob(filepath.Join(keyring.cache, "*"))) }
	salt, ours, stored, err := keyring.newPassphraseManager(phrase)
	require.NoError(t, err)
	require.Empty(t, entries())
	stored()
	require.Len(t, entries(), 1)

	pulumis := lo.Must(passphrase.GetPassphraseSecretsManager(phrase, salt))
	require.JSONEq(t, string(pulumis.State()), string(ours.State()))
	sealed := lo.Must(pulumis.Encrypter().EncryptValue(t.Context(), "hush"))
	cached := lo.Must(os.ReadFile(entries()[0]))
	for _, content := range [][]byte{cached, cached[:len(cached)/2]} {
		require.NoError(t, os.WriteFile(entries()[0], content, 0o600))
		opened := lo.Must(keyring.passphraseManager(phrase, salt))
		require.Equal(t, "hush", lo.Must(opened.Decrypter().DecryptValue(t.Context(), sealed)))
		require.Equal(t, len(content) == len(cached), string(cached) == string(lo.Must(os.ReadFile(entries()[0]))), "only a damaged entry is written again")
	}
	_, err = keyring.passphraseManager(rand.Text()+rand.Text(), salt)
	require.ErrorIs(t, err, passphrase.ErrIncorrectPassphrase)

	// A quick hash would help someone to guess a passphrase that a person chose.
	salt, _, _, _ = keyring.newPassphraseManager("correct horse")
	lo.Must(keyring.passphraseManager("correct horse", salt))
	require.Len(t, entries(), 1)
}
