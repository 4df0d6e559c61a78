package secrecy

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestURLs(t *testing.T) {
	for _, c := range []struct{ address, stripped, redacted string }{
		{"s3://state?region=b&endpoint=a", "s3://state?region=b&endpoint=a", "s3://state?region=b&endpoint=a"},
		{"postgres://ann:p%40ss@db/state", "postgres://db/state", "postgres://ann:[credential]@db/state"},
		{"postgres://postgres:postgres@db", "postgres://db", "postgres://postgres:[credential]@db"},
		{"postgres://db?sslmode=require&sslpassword=one&Password=two", "postgres://db?sslmode=require", "postgres://db?sslmode=require&sslpassword=[credential]&Password=[credential]"},
		{"azblob://state?sig=signed&storage_account=a", "azblob://state?storage_account=a", "azblob://state?sig=[credential]&storage_account=a"},
		{"postgres://ann:pass word@db/%", "invalid", "postgres://ann:[credential]@db/%"},
		{"postgres://ann:pa#ss/word@db/state?password=two", "invalid", "postgres://ann:[credential]@db/state?password=[credential]"},
		{"postgres://ann:p@ss@db/state?owner=a@b", "postgres://db/state?owner=a%40b", "postgres://ann:[credential]@db/state?owner=a@b"},
		{"https://host/blob?sig=a%2Bb%3D#part", "https://host/blob#part", "https://host/blob?sig=[credential]#part"},
		{"https://a-token-in-place-of-a-user@host/repo.git", "https://host/repo.git", "https://[credential]@host/repo.git"},
		{"https://annabel@host/repo.git", "https://host/repo.git", "https://annabel@host/repo.git"},
		{"https://host:8443/@scope/package", "https://host:8443/@scope/package", "https://host:8443/@scope/package"},
	} {
		assert.Equal(t, c.stripped, Strip(c.address))
		assert.Equal(t, c.redacted, Redact(c.address))
		assert.Equal(t, c.redacted, Redact(c.redacted))
		assert.Equal(t, c.redacted != c.address, HasCredentials(c.address), c.address)
	}
}

func TestRedactInKnowsEachSpelling(t *testing.T) {
	assert.Equal(t, "ann:[credential]@db, ann:[credential]@db", RedactIn("ann:p@ss@db, ann:p%40ss@db", "postgres://ann:p@ss@db"))
}
